# Building the test programs.

SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

# Unit tests link against the product, less main(), once as shipped and once under the sanitizers.
PRODUCT_OBJECTS := $(filter-out %/main.o,$(GTRACE_OBJECTS))
SANITIZED_OBJECTS := $(GTRACE_SOURCES:%.c=$(BUILD)/sanitized/%.o)
UNIT_NAMES := $(basename $(notdir $(wildcard tests/unit/test_*.c)))
UNIT_TESTS := $(UNIT_NAMES:%=$(BUILD)/tests/unit/%) $(UNIT_NAMES:%=$(BUILD)/tests/unit-sanitized/%)
WORKLOADS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/workloads/*.c))

$(BUILD)/sanitized/%.o: %.c | $(GENERATED)
	$(call say,CC  )
	mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/obj/product.a: $(PRODUCT_OBJECTS)
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/sanitized/product.a: $(filter-out %/main.o,$(SANITIZED_OBJECTS))
	rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/gtrace-sanitized: $(SANITIZED_OBJECTS)
	$(call say,LINK)
	$(CC) $(SANITIZE) -o $@ $^ $(LIBS)

$(BUILD)/tests/unit/%: tests/unit/%.c $(wildcard tests/unit/*.h) $(BUILD)/obj/product.a
	$(call say,CC  )
	mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CFLAGS) -o $@ $< $(lastword $^) $(LIBS) -lcmocka

$(BUILD)/tests/unit-sanitized/%: tests/unit/%.c $(wildcard tests/unit/*.h) $(BUILD)/sanitized/product.a
	$(call say,CC  )
	mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(SANITIZE) -o $@ $< $(lastword $^) $(LIBS) -lcmocka

# Static, so that they also run in the test VM and make no calls on behalf of a loader.
$(BUILD)/tests/workloads/%: tests/workloads/%.c $(wildcard tests/workloads/*.h)
	$(call say,CC  )
	mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CFLAGS) -static -pthread -o $@ $<

.PHONY: test-programs
test-programs: all $(BUILD)/gtrace-sanitized $(UNIT_TESTS) $(WORKLOADS)

-include $(SANITIZED_OBJECTS:.o=.d)
include tests/fake_cuda/build.mk
include tests/stack_programs/build.mk
include tests/stalls/build.mk
include tests/gpu/bundle.mk
include tests/soak/soak.mk
include tests/fuzz/build.mk
include tests/faults/build.mk
include tests/bench/build.mk
