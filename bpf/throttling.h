/*
 * How long a cgroup's CPU quota has held up a run queue. Each group has a queue on each CPU, which
 * counts the time that it or any group above it was throttled, under cgroup v1 and v2 alike. A
 * thread that is already queued gets no event when that begins, so waits take differences.
 */
#ifndef BPF_THROTTLING_H
#define BPF_THROTTLING_H

#include "bpf/kernel.h"

/* NULL if the kernel has no quotas. */
static __always_inline const struct cfs_rq *group_queue(const struct task_struct *task)
{
	return bpf_core_field_exists(struct cfs_rq, throttle_count) ? task->se.cfs_rq : NULL;
}

/* The queue that a task is about to move to, or NULL if it need not be watched. */
static __always_inline const struct cfs_rq *group_queue_on(const struct task_struct *task,
							   __u32 cpu)
{
	const struct cfs_rq *queue = NULL;

	/* From Linux 6.18 a task is throttled only as it leaves a CPU, and then stays there. */
	if (!bpf_core_field_exists(struct cfs_rq, throttle_count) ||
	    bpf_core_field_exists(task->throttled))
		return NULL;
	/* A failed read leaves NULL. */
	(void)bpf_probe_read_kernel(&queue, sizeof(void *), task->se.cfs_rq->tg->cfs_rq + cpu);
	return queue;
}

/* An idle CPU's clock may be stale, which makes this too low while a throttle lasts. */
static __always_inline __u64 throttled_so_far(const struct cfs_rq *queue, bool typed)
{
	if (!queue || !bpf_core_field_exists(queue->throttle_count))
		return 0;

	const struct rq *rq = READ_FIELD(typed, queue, rq);

	/* From Linux 6.6. The older clock runs slow on a busy CPU that is clocked down. */
	if (bpf_core_field_exists(queue->throttled_clock_self)) {
		const __u64 since = READ_FIELD(typed, queue, throttled_clock_self);

		return READ_FIELD(typed, queue, throttled_clock_self_time) +
		       (since ? READ_FIELD(typed, rq, clock) - since : 0);
	}
	if (!bpf_core_field_exists(queue->throttled_clock_pelt))
		return 0;

	const __u64 closed = READ_FIELD(typed, queue, throttled_clock_pelt_time);

	if (!READ_FIELD(typed, queue, throttle_count))
		return closed;
	return closed + READ_FIELD(typed, rq, clock_pelt) - READ_FIELD(typed, rq, lost_idle_time) -
	       READ_FIELD(typed, queue, throttled_clock_pelt);
}

#endif
