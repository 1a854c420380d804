# `make gpu-bundle` packs gtrace and the tests that need a GPU, to be carried to a machine with one.

BUNDLE := $(BUILD)/gtrace-gpu
BUNDLE_SOURCES := $(wildcard tests/gpu/*.py tests/gpu/*.cu) \
	$(addprefix tests/gpu/,run workload.c workload.h tripwires.c)

$(BUILD)/tests/gpu/launcher: tests/gpu/launcher.c
	$(call say,CC  )
	mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CFLAGS) -static -s -o $@ $<

# Like the injection, it loads into jobs on an older glibc.
$(BUILD)/tests/gpu/libwitness.so: tests/gpu/witness.c $(BUILD)/obj/injection/cupti_library.o \
		$(INJECTION_STUBS)
	$(call say,CC  )
	mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CFLAGS) -fPIC -shared -Wl,-z,nodelete,-z,defs -o $@ $^

$(BUNDLE).tar.gz: tests/gpu/pack $(BUILD)/gtrace $(BUILD)/libgtrace-inject.so \
		$(BUILD)/tests/gpu/launcher $(BUILD)/tests/gpu/libwitness.so $(BUNDLE_SOURCES)
	$(call say,PACK)
	CC='$(CC)' $< $(BUILD) $(BUNDLE) $(BUNDLE_SOURCES)

.PHONY: gpu-bundle
gpu-bundle test-programs: $(BUNDLE).tar.gz
