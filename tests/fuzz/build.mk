# The fuzz targets, each built twice: with clang for libFuzzer, and to replay files in `make check`.

FUZZ := $(BUILD)/fuzz
FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
# Of CPU time, for each target.
FUZZ_SECONDS ?= 600
FUZZ_OBJECTS := $(patsubst %.c,$(FUZZ)/obj/%.o,$(filter correlate/%,$(GTRACE_SOURCES)))
FUZZ_SHARED := tests/fuzz/fuzz.c tests/fuzz/fuzz.h

$(FUZZ)/obj/%.o: %.c | $(GENERATED)
	$(call say,CC  )
	mkdir -p $(@D)
	$(CLANG) $(filter-out -W%,$(BASE_CFLAGS)) $(SANITIZE) -fsanitize=fuzzer-no-link -MMD -MP \
		-c -o $@ $<

$(FUZZ)/fuzz_%: tests/fuzz/fuzz_%.c tests/fuzz/lines.c $(FUZZ_SHARED) $(FUZZ_OBJECTS)
	$(call say,LINK)
	$(CLANG) $(BASE_CFLAGS) $(SANITIZE) -fsanitize=fuzzer \
		-fno-sanitize-coverage=inline-8bit-counters,pc-table,trace-cmp,indirect-calls \
		-o $@ $(filter-out %.h,$^) $(LIBS)

$(FUZZ)/replay_%: tests/fuzz/fuzz_%.c tests/fuzz/replay.c $(FUZZ_SHARED) \
		$(BUILD)/sanitized/product.a
	$(call say,LINK)
	mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(SANITIZE) -o $@ $(filter-out %.h,$^) $(LIBS)

.SECONDARY: $(FUZZ_OBJECTS)
.PHONY: fuzzers
fuzzers: $(FUZZ_TARGETS:%=$(FUZZ)/fuzz_%)
test-programs: $(FUZZ_TARGETS:%=$(FUZZ)/replay_%)

-include $(FUZZ_OBJECTS:.o=.d)
