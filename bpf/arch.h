/* Everything in the BPF programs that differs between x86-64 and arm64. */
#ifndef BPF_ARCH_H
#define BPF_ARCH_H

#include "bpf/events.h"
#include "bpf/kernel.h"

/* The 32-bit tables of the two agree on these. */
#define NR_COMPAT_SIGRETURN    (SYSCALL_COMPAT | 119)
#define NR_COMPAT_RT_SIGRETURN (SYSCALL_COMPAT | 173)
#define NR_COMPAT_SCHED_YIELD  (SYSCALL_COMPAT | 158)

#if defined(__TARGET_x86_64)

#define NR_CLOSE        3
#define NR_RT_SIGRETURN 15
#define NR_SCHED_YIELD  24
#define NR_EXECVE       59

static __always_inline bool in_compat_syscall(const struct task_struct *task)
{
	return task->thread_info.status & 0x2; /* TS_COMPAT */
}

/* Negative outside a syscall. Stale while the task runs in user mode. */
static __always_inline int saved_syscall_number(const struct pt_regs *regs)
{
	return (int)BPF_CORE_READ(regs, orig_ax);
}

/* Whether a task that may be on a CPU is inside the saved call: entry presets the result. */
static __always_inline bool saved_syscall_is_running(const struct pt_regs *regs)
{
	return (long)regs->ax == -ENOSYS;
}

static __always_inline __u64 syscall_argument(const struct pt_regs *regs, const int index)
{
	const __u64 arguments[] = { regs->di, regs->si, regs->dx, regs->r10, regs->r8, regs->r9 };

	return arguments[index];
}

static __always_inline __u64 instruction_pointer(const struct pt_regs *regs)
{
	return regs->ip;
}

static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
	return task->thread.fsbase;
}

/*
 * A per-CPU variable can be named only if kallsyms lists data, which many kernels leave out. But
 * the current task points at this CPU's run queue, and BTF gives the distance from there.
 */
static __always_inline bool read_preempt_count(__s64 from_runqueue, __u32 *count)
{
	const struct task_struct *task = bpf_get_current_task_btf();

	if (!bpf_core_field_exists(task->se.cfs_rq))
		return false;

	const char *runqueue = (const char *)task->se.cfs_rq->rq;

	return runqueue && !bpf_probe_read_kernel(count, sizeof(*count), runqueue + from_runqueue);
}

#elif defined(__TARGET_aarch64)

#define NR_CLOSE        57
#define NR_RT_SIGRETURN 139
#define NR_SCHED_YIELD  124
#define NR_EXECVE       221

static __always_inline bool in_compat_syscall(const struct task_struct *task)
{
	return task->thread_info.flags & (1UL << 22); /* TIF_32BIT */
}

static __always_inline int saved_syscall_number(const struct pt_regs *regs)
{
	return BPF_CORE_READ(regs, syscallno);
}

/*
 * The result has not yet replaced the first argument. One that equals it misleads only until the
 * next interrupt, which clears the saved number.
 */
static __always_inline bool saved_syscall_is_running(const struct pt_regs *regs)
{
	return regs->regs[0] == regs->orig_x0;
}

/* The result overwrites the first argument's register. */
static __always_inline __u64 syscall_argument(const struct pt_regs *regs, const int index)
{
	const __u64 arguments[] = { regs->orig_x0, regs->regs[1], regs->regs[2],
				    regs->regs[3], regs->regs[4], regs->regs[5] };

	return arguments[index];
}

static __always_inline __u64 instruction_pointer(const struct pt_regs *regs)
{
	return regs->pc;
}

static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
	return task->thread.uw.tp_value;
}

static __always_inline bool read_preempt_count(__s64 from_runqueue, __u32 *count)
{
	const struct task_struct *task = bpf_get_current_task_btf();

	(void)from_runqueue;
	*count = (__u32)BPF_CORE_READ(task, thread_info.preempt_count);
	return true;
}

#else
#error "gtrace supports x86-64 and arm64"
#endif

#endif
