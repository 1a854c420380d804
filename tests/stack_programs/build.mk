# Programs built the ordinary way, for their stacks: optimised, and without frame pointers.

STACK_PROGRAMS := $(BUILD)/tests/stack_programs
STACK_CFLAGS := -O2 -g -fomit-frame-pointer -pthread

# Each reaches the C library in another way.
WAITS_plt := -Wl,-z,lazy
WAITS_fortified := $(HARDENING) -D_FILE_OFFSET_BITS=64 -no-pie -gdwarf-4
WAITS_got := -fno-plt -gz
WAITS_ibt := $(if $(filter x86_64,$(ARCH)),-fcf-protection -z ibtplt,-mbranch-protection=standard)
WAITS_static := -static
WAITS := $(addprefix $(STACK_PROGRAMS)/waits-,plt fortified got ibt static)

$(STACK_PROGRAMS)/waits-%: tests/stack_programs/waits.c tests/workloads/workload.h
	$(call say,CC  )
	mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(STACK_CFLAGS) $(WAITS_$*) -o $@ $<

# The mutation test takes them as specimens.
$(filter %/test_native_mutation,$(UNIT_TESTS)): | $(WAITS)
test-programs: $(WAITS)
