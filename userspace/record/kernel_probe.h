/* Whether this kernel and these privileges allow recording, and what differs on this kernel. */
#ifndef USERSPACE_RECORD_KERNEL_PROBE_H
#define USERSPACE_RECORD_KERNEL_PROBE_H

#include "bpf/events.h"

/* Fills in the settings that depend on the kernel, or prints one line and returns negative errno.
 */
int kernel_probe(struct capture_settings *settings);

#endif
