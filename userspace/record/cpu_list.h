/* Sets of CPUs as masks, and as the kernel's lists such as "0-3,8". */
#ifndef USERSPACE_RECORD_CPU_LIST_H
#define USERSPACE_RECORD_CPU_LIST_H

#include "bpf/events.h"

/* No CPU takes more than four digits and a separator. */
#define CPU_LIST_SIZE (5 * 64 * CPU_MASK_WORDS + 1)

/* Returns how many words are in use. If the kernel does not say, every possible CPU is online. */
__u32 cpu_list_online(__u64 mask[CPU_MASK_WORDS]);

/* Returns the number of CPUs. */
unsigned int cpu_list_format(const __u64 *mask, __u32 words, char list[CPU_LIST_SIZE]);

#endif
