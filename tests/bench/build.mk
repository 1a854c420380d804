# `make bench`: docs/performance.md has the method.

BENCH := $(BUILD)/tests/bench
BENCH_PROGRAMS := $(BENCH)/floor $(BENCH)/job $(if $(CUPTI_FOUND),$(FAKE)/bench_job $(FAKE)/job)
BENCH_HEADERS := tests/bench/steps.h tests/workloads/workload.h

$(BENCH)/floor: BENCH_LIBS := -lbpf
$(BENCH)/%: tests/bench/%.c $(BENCH_HEADERS)
	$(call say,CC  )
	mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CFLAGS) -pthread -o $@ $< $(BENCH_LIBS)

ifdef CUPTI_FOUND
$(FAKE)/bench_job: tests/bench/gpu_job.c $(FAKE)/libcuda.so.1 $(BENCH_HEADERS) $(FAKE_HEADERS) \
		| $(FAKE)/libcupti.so.13
	$(link_fake)
endif

.PHONY: bench bench-programs
test-programs bench-programs: all $(BENCH_PROGRAMS)

bench:
	scripts/install-packages build bench
	$(MAKE) $(SUBMAKE_FLAGS) bench-programs >&2
	$(SUDO) env -u SUDO_UID GTRACE_BUILD=$(BUILD) tests/bench/run $(ROWS) -o $(BUILD)/bench \
		$(if $(ROUNDS),--rounds $(ROUNDS)) $(if $(SCALE),--scale $(SCALE))
