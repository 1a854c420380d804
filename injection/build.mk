# The injection must load into jobs on glibc 2.28, wherever it was built. These functions have since
# moved into libc and taken new version tags there. Linking against stubs of the libraries that used
# to hold them leaves the references untagged, and every glibc satisfies those.
MOVED_FROM_libdl.so.2 := dlerror dlopen dlsym
MOVED_FROM_libpthread.so.0 := pthread_create pthread_key_create pthread_mutex_timedlock \
	pthread_mutex_trylock pthread_once pthread_setspecific pthread_sigmask pthread_timedjoin_np
INJECTION_STUBS := $(BUILD)/obj/stubs/libdl.so.2 $(BUILD)/obj/stubs/libpthread.so.0

$(INJECTION_STUBS): $(BUILD)/obj/stubs/%: injection/build.mk
	mkdir -p $(@D)
	printf 'void %s(void) {}\n' $(MOVED_FROM_$*) | \
		$(CC) -x c -fno-builtin -fPIC -shared -nostdlib -Wl,-soname,$* -o $@ -

# An NVTX event passes through four files and the C library. These save a tenth of its cost.
INJECTION_TUNING ?= -flto -fno-plt

$(INJECTION_OBJECTS): injection/build.mk
$(INJECTION_OBJECTS): OBJECT_CFLAGS := -fPIC -fvisibility=hidden $(INJECTION_TUNING)

# nodelete: the CUDA driver and NVTX may dlclose() the injection while its thread runs.
$(BUILD)/libgtrace-inject.so: $(INJECTION_OBJECTS) $(INJECTION_STUBS)
	$(call say,LINK)
	$(CC) $(INJECTION_TUNING) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,nodelete,-z,defs -o $@ $^
