/* What a syscall works on: a file, or the futex that it waits for. */
#ifndef BPF_CALL_OBJECTS_H
#define BPF_CALL_OBJECTS_H

#include "bpf/arch.h"
#include "bpf/paths.h"

#define FUTEX_COMMAND_MASK 0x7f
/* FUTEX_WAIT, _LOCK_PI, _WAIT_BITSET, _WAIT_REQUEUE_PI and _LOCK_PI2. */
#define FUTEX_WAIT_COMMANDS (1 << 0 | 1 << 6 | 1 << 9 | 1 << 11 | 1 << 13)
/* In struct futex_waitv. */
#define FUTEX_WAITV_ADDRESS 8

static __always_inline enum syscall_class class_of(__u32 number)
{
	__u64 index = number;

	barrier_var(index);
	return index < SYSCALL_CLASSES ? settings.syscall_classes[index] : CLASS_OTHER;
}

/* A file's key, a futex's address, a CUDA call's id or 0. `task` is inside the call, or about to
 * leave it. */
static __always_inline __u64 call_object(const struct task_struct *task, const struct pt_regs *regs,
					 enum syscall_class class, bool can_cast)
{
	if (class == CLASS_OTHER || !settings.details)
		return 0;

	const __u64 first = syscall_argument(regs, 0);
	const __u64 second = syscall_argument(regs, 1);
	__u64 address = 0;

	if (class <= CLASS_SENDFILE) {
		const __u32 fd = class == CLASS_SENDFILE ? second : first;

		return can_cast ? typed_file_key(task, fd)
				: file_key(task, file_at(task, fd), false);
	}
	if (class == CLASS_FUTEX)
		return (second & FUTEX_COMMAND_MASK) < 16 &&
				       (FUTEX_WAIT_COMMANDS >> (second & FUTEX_COMMAND_MASK) & 1)
			       ? first
			       : 0;
	if (class == CLASS_GETTID)
		return first == CUDA_STACK_MARKER ? (__u32)second : 0;
	if (class == CLASS_FUTEX_WAIT)
		return first;
	/* The first of its futexes stands for them all. A failed read leaves 0. */
	if (class == CLASS_FUTEX_WAITV && task == bpf_get_current_task_btf())
		(void)bpf_probe_read_user(&address, sizeof(address),
					  (const void *)first + FUTEX_WAITV_ADDRESS);
	return address;
}

#endif
