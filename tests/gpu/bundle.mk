# `make gpu-bundle` adds the tests that need a GPU to the tarball, for a machine with one.

BUNDLE := $(BUILD)/gtrace-gpu
BUNDLE_SOURCES := $(wildcard tests/gpu/*.py tests/gpu/*.cu) \
	$(addprefix tests/gpu/,run workload.c workload.h tripwires.c)

# Like the injection, it loads into jobs on an older glibc.
$(BUILD)/tests/gpu/libwitness.so: tests/gpu/witness.c $(BUILD)/obj/injection/cupti_library.o \
		$(INJECTION_STUBS)
	$(call say,CC  )
	mkdir -p $(@D)
	$(CC) $(BASE_CFLAGS) $(CFLAGS) -fPIC -shared -Wl,-z,nodelete,-z,defs -o $@ $^

$(BUNDLE).tar.gz: $(TARBALL) $(BUILD)/tests/gpu/libwitness.so $(BUNDLE_SOURCES)
	$(call say,PACK)
	rm -rf $(BUNDLE) && mkdir -p $(BUNDLE)/tests/gpu
	tar --extract --file $(TARBALL) --strip-components=1 --directory $(BUNDLE)
	cp $(BUILD)/tests/gpu/libwitness.so $(BUNDLE)/lib/gtrace
	cp $(BUNDLE_SOURCES) $(BUNDLE)/tests/gpu
	$(call pack,$(BUNDLE))

.PHONY: gpu-bundle
gpu-bundle test-programs: $(BUNDLE).tar.gz
