/*
 * A packet for this machine is delivered by a softirq inside the call that sent it, so that caller
 * is the waker. Every other softirq merely lands on whoever is running.
 */
#ifndef BPF_LOCAL_TRAFFIC_H
#define BPF_LOCAL_TRAFFIC_H

#include "bpf/call_objects.h"

#define NAPI_STATE_SCHEDULED 0x1

/* Loopback and veth devices deliver through the CPU's backlog. A network card has its own queue. */
static __always_inline bool is_serving_backlog(const struct task_struct *current)
{
	if (!settings.softnet_from_runqueue || !bpf_core_field_exists(current->se.cfs_rq))
		return true;

	const struct softnet_data *softnet = (const void *)BPF_CORE_READ(current, se.cfs_rq, rq) +
					     settings.softnet_from_runqueue;
	const void *to_poll = (const void *)softnet + bpf_core_field_offset(softnet->poll_list);

	/* While the backlog is still on that list, some other softirq is running ahead of it. */
	return (BPF_CORE_READ(softnet, backlog.state) & NAPI_STATE_SCHEDULED) &&
	       BPF_CORE_READ(softnet, poll_list.next) == to_poll;
}

/* For use in a softirq, when the saved registers are those of the task's latest entry. */
static __noinline bool is_delivering_own_packet(struct task_struct *current)
{
	if ((current->flags & PF_KTHREAD) || !is_serving_backlog(current))
		return false;

	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(current);
	const int number = saved_syscall_number(regs);

	/* A socket that is being closed no longer has a descriptor. */
	if ((current->flags & PF_EXITING) || number == NR_CLOSE)
		return true;

	const enum syscall_class class = class_of(number);

	if (class == CLASS_OTHER || class > CLASS_SENDFILE || in_compat_syscall(current))
		return false;

	const struct file *file = file_at(current, syscall_argument(regs, 0));

	return BPF_CORE_READ(file, f_inode, i_sb, s_magic) == SOCKFS_MAGIC;
}

#endif
