# The goals that install the packages they lack before they do their work.

SUDO ?= $(if $(filter 0,$(shell id -u)),,sudo)
# Passed to pytest, as in: make check TESTS='-k sched -x'
TESTS ?=
# Without TESTS, those that record run beside those that do not.
IN_PARALLEL := --numprocesses 2 --dist loadgroup

# The building is left to a second make, which sees what has just been installed.
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# Shows a command that the user may want to type again, and runs it.
show = printf '\n$$ %s\n' '$(strip $(1))' && $(1)

.PHONY: demo check check-full check-prepare lint generated
demo:
	scripts/install-packages build demo
	$(MAKE) $(SUBMAKE_FLAGS) all
	$(call show,$(SUDO) $(BUILD)/gtrace record -- /usr/bin/python3 examples/log_archiver.py)
	$(call show,$(BUILD)/gtrace report)
	$(call show,$(BUILD)/gtrace why)
	printf '\n%s\n' 'examples/log_archiver.py has the cure: record it again with --fixed.'

check: SELECTION := -m 'not slow'
check-full: WITH_SLOW := yes
check check-full: check-prepare
	GTRACE_BUILD=$(BUILD) scripts/run-tests $(SELECTION) $(or $(TESTS),$(IN_PARALLEL))

check-prepare:
	scripts/install-packages build test $(if $(WITH_SLOW),slow)
	BUILD=$(BUILD) scripts/find-cupti --fetch >/dev/null || \
		echo 'WARNING: no CUPTI; the GPU tests cannot run' >&2
	BUILD=$(BUILD) scripts/fetch-trace-viewer || \
		echo 'WARNING: no Trace-Viewer; most tests of the Chrome export cannot run' >&2
	$(if $(WITH_SLOW),BUILD=$(BUILD) scripts/fetch-pythons || \
		echo 'WARNING: no interpreters; most Python tests cannot run' >&2)
	$(MAKE) $(SUBMAKE_FLAGS) test-programs $(if $(WITH_SLOW),fuzzers)

# The long forms of tests that the goals above run briefly.
.PHONY: check-faults check-kills check-long fuzz
check-faults:
	GTRACE_FAULT_STEP=1 $(MAKE) --no-print-directory check \
		TESTS='-s -m slow tests/e2e/test_conversion_faults.py'

check-kills:
	GTRACE_KILLS=200 $(MAKE) --no-print-directory check TESTS='-s tests/e2e/test_kills.py'

check-long:
	GTRACE_LONG_SECONDS=330 $(MAKE) --no-print-directory check \
		TESTS='-s -m slow tests/e2e/test_long_recordings.py'

fuzz:
	scripts/install-packages build test
	$(MAKE) $(SUBMAKE_FLAGS) fuzzers
	tests/fuzz/run $(FUZZ) $(FUZZ_SECONDS) $(FUZZ_TARGETS)

lint:
	scripts/install-packages build test lint
	BUILD=$(BUILD) scripts/find-cupti --fetch >/dev/null
	+scripts/lint

# What scripts/lint asks of the build.
TIDY_CFLAGS = $(BASE_CFLAGS) $(CUDA_CFLAGS)
generated: $(GENERATED)
print-%:
	echo '$($*)'

include tests/vm/arm64.mk
