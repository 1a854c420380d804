/* What differs on this kernel. */
#ifndef USERSPACE_RECORD_KERNEL_PROBE_H
#define USERSPACE_RECORD_KERNEL_PROBE_H

#include "bpf/events.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define KERNEL_BTF_COMPLAINT                          \
	"cannot read the kernel's BTF in " KERNEL_BTF \
	": %s; mount /sys, or boot a kernel built with CONFIG_DEBUG_INFO_BTF"

struct btf;

/*
 * Fills in the settings that depend on the kernel, and leaves its BTF for the caller to free. Or it
 * prints one line and returns negative errno.
 */
int kernel_probe(struct capture_settings *settings, struct btf **kernel_btf);

#endif
