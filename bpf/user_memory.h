/* Reading a traced process's memory. */
#ifndef BPF_USER_MEMORY_H
#define BPF_USER_MEMORY_H

#include "bpf/kernel.h"

/* Only a snapshot is of another task, and only there may the program sleep. */
static __always_inline long read_user(struct task_struct *task, bool remote, void *into, __u32 size,
				      __u64 address)
{
	if (remote)
		return bpf_copy_from_user_task(into, size, (const void *)address, task, 0);
	return bpf_probe_read_user(into, size, (const void *)address);
}

#endif
