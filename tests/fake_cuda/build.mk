# A stand-in for the CUDA driver and CUPTI, and programs that use it. Without NVIDIA's headers
# nothing here is built, and the tests that need it say so.

CUPTI_FOUND := $(shell BUILD=$(BUILD) scripts/find-cupti)

ifdef CUPTI_FOUND
FAKE := $(BUILD)/tests/fake_cuda
FAKE_HEADERS := $(wildcard tests/fake_cuda/*.h injection/*_abi.h) injection/protocol.h
CUDA_CFLAGS := $(addprefix -isystem ,$(wordlist 2,$(words $(CUPTI_FOUND)),$(CUPTI_FOUND)))

# Tests name the stand-in in no variable: programs find it beside themselves.
define link_fake
$(call say,CC  )
mkdir -p $(@D)
$(CC) $(BASE_CFLAGS) $(CUDA_CFLAGS) $(CFLAGS) -pthread -Wl,-rpath,'$$ORIGIN' $(1) -o $@ \
	$(filter %.c $(FAKE)/lib%,$^) -ldl
endef

FAKE_LIBRARY = -shared -fPIC -Wl,-soname,$(@F)
FAKE_CUPTI_VERSIONS := -Wl,--version-script,tests/fake_cuda/libcupti.map

$(FAKE)/libcuda.so.1: $(addprefix tests/fake_cuda/,device.c driver_api.c runtime_api.c \
		collective.c) $(FAKE_HEADERS)
	$(call link_fake,$(FAKE_LIBRARY))

$(FAKE)/libcupti.so.13: $(wildcard tests/fake_cuda/cupti_*.c) tests/fake_cuda/libcupti.map \
		$(FAKE)/libcuda.so.1 $(FAKE_HEADERS)
	$(call link_fake,$(FAKE_LIBRARY) $(FAKE_CUPTI_VERSIONS))

# The same code under CUDA 12's name, apart so that it is found only when it is meant to be.
$(FAKE)/cuda12/libcupti.so.12: $(wildcard tests/fake_cuda/cupti_*.c) $(FAKE)/libcuda.so.1 \
		$(FAKE_HEADERS)
	$(call link_fake,$(FAKE_LIBRARY))

$(FAKE)/job: $(wildcard tests/fake_cuda/job*.c) $(FAKE)/libcuda.so.1 $(FAKE_HEADERS)
	$(link_fake)

$(FAKE)/replay: tests/fake_cuda/replay.c $(FAKE)/libcuda.so.1 $(FAKE_HEADERS)
	$(link_fake)

test-programs: $(FAKE)/replay

$(FAKE)/dump_buffer: tests/fake_cuda/dump_buffer.c tests/fake_cuda/job_cuda.c \
		$(FAKE)/libcuda.so.1 $(FAKE)/libcupti.so.13 $(FAKE_HEADERS)
	$(link_fake)

# abi_check.c has only assertions, which fail the build.
$(FAKE)/walk_buffer: tests/fake_cuda/walk_buffer.c tests/fake_cuda/abi_check.c $(FAKE_HEADERS)
	$(link_fake)

# Under a name that no search for CUPTI finds.
$(FAKE)/real-cupti.so: $(firstword $(CUPTI_FOUND))
	mkdir -p $(@D)
	ln -sf $< $@

test-programs: $(addprefix $(FAKE)/,libcupti.so.13 job dump_buffer walk_buffer real-cupti.so \
	cuda12/libcupti.so.12)
endif
