# Cross-compiling for arm64, and running the VM's tests on the result.

ARM64 := $(BUILD)/arm64
ARM64_BUILD := $(ARM64)
ARM64_SYSROOT := $(abspath $(ARM64))/sysroot
ARM64_MAKE = $(MAKE) $(SUBMAKE_FLAGS) BUILD=$(ARM64_BUILD) AR=aarch64-linux-gnu-ar \
	CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_SYSROOT)' \
	CLANG='$(CLANG) --sysroot=$(ARM64_SYSROOT) -isystem $(ARM64_SYSROOT)/usr/include/aarch64-linux-gnu'

$(ARM64)/libraries-unpacked: scripts/install-packages
	scripts/arm64-sysroot $(ARM64) $$(scripts/install-packages --list libraries)
	touch $@

# What the guest runs besides our own programs.
$(ARM64)/tools-unpacked: tests/vm/arm64.mk | $(ARM64)/libraries-unpacked
	scripts/arm64-sysroot $(ARM64) busybox-static util-linux python3 libcmocka-dev
	touch $@

.PHONY: arm64-libraries arm64 check-arm64 guest-programs
arm64-libraries: $(ARM64)/libraries-unpacked

arm64: arm64-libraries
	scripts/install-packages build cross
	+$(ARM64_MAKE) all

check-arm64: $(ARM64)/tools-unpacked
	scripts/install-packages build test cross arm64-vm
	BUILD=$(ARM64) scripts/find-cupti --fetch >/dev/null
	$(MAKE) $(SUBMAKE_FLAGS) all
	+$(ARM64_MAKE) guest-programs
	GTRACE_BUILD=$(ARM64) scripts/run-tests tests/vm $(TESTS)

guest-programs: all $(WORKLOADS) $(WAITS) $(UNIT_NAMES:%=$(BUILD)/tests/unit/%) \
	$(FAKE)/job $(FAKE)/stalls $(FAKE)/libcupti.so.13
