/*
 * The kernel does not run our hooks for every switch and wake-up: it skips a program that is
 * already running, and some hosts run none while their own agents hold the CPU. The traced thread's
 * own accounting still says how long it ran and was queued, so the missing event is sent late with
 * its time worked out from that. It has no waker.
 */
#ifndef BPF_MISSED_EVENTS_H
#define BPF_MISSED_EVENTS_H

#include "bpf/threads.h"

static __always_inline bool has_accounting(const struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info) && bpf_core_field_exists(task->se.cfs_rq);
}

/* A lost event is not missed: its thread is marked, and its time unknown. */
static __always_inline bool may_infer(const struct task_struct *task, const struct thread *thread)
{
	return has_accounting(task) && thread->knowledge == STATE_CURRENT;
}

/* For the current task: it was seen to leave its CPU, and has come back once, unseen. */
static __always_inline bool has_missed_arrival(const struct task_struct *task,
					       const struct thread *thread)
{
	return thread->position >= QUEUED && may_infer(task, thread) &&
	       task->sched_info.pcount == thread->arrivals + 1;
}

static __noinline void send_missed_wake(const struct thread *thread, __u64 time)
{
	const struct outgoing out = reserve(sizeof(struct wake_event));
	struct wake_event *event = out.event;

	if (!event)
		return;
	*event = (struct wake_event){
		.kind = EVENT_WAKE,
		.coverage = EVENT_COVERAGE_FULL,
		.time = time > thread->left ? time : thread->left + 1,
		.thread = thread->key,
	};
	submit(out);
	count_loss(LOSS_INFERRED, 1);
}

static __noinline void send_missed_arrival(const struct thread *thread, __u64 time)
{
	const struct outgoing out = reserve(sizeof(struct switch_event));
	struct switch_event *event = out.event;

	if (!event)
		return;
	*event = (struct switch_event){
		.kind = EVENT_SWITCH,
		.next_coverage = EVENT_COVERAGE_FULL,
		.cpu = bpf_get_smp_processor_id(),
		.time = time,
		.next = thread->key,
	};
	submit(out);
	count_loss(LOSS_INFERRED, 1);
}

/* Before the switch's own event. */
static __always_inline void check_arriving(const struct task_struct *task, struct thread *thread)
{
	/* Where look-ups fail, a wake-up may have been sent without a trace of it here. */
	if (thread->position == ASLEEP && !thread->woken && may_infer(task, thread) &&
	    !settings.lookup_fails_in_interrupts && task->sched_info.last_queued) {
		/* A migration books the wait so far, and starts another. */
		const __u64 queued = BPF_CORE_READ(task, se.cfs_rq, rq, clock) -
				     task->sched_info.last_queued + task->sched_info.run_delay -
				     thread->run_delay;
		const __u64 now = bpf_ktime_get_ns();

		if (queued < now - thread->left)
			send_missed_wake(thread, now - queued);
	}
	thread->position = ON_CPU;
	thread->woken = false;
}

/* Before the switch's own event. */
static __always_inline void check_leaving(const struct task_struct *task, struct thread *thread,
					  enum event_state state)
{
	if (!has_accounting(task))
		return;

	const __u64 runtime = task->se.sum_exec_runtime;
	const __u64 run_delay = task->sched_info.run_delay;

	if (has_missed_arrival(task, thread)) {
		const __u64 arrived = bpf_ktime_get_ns() - (runtime - thread->runtime);

		if (arrived > thread->left && arrived > thread->since) {
			if (thread->position == ASLEEP && !thread->woken)
				send_missed_wake(thread, arrived - (run_delay - thread->run_delay));
			send_missed_arrival(thread, arrived);
		}
		thread->woken = false;
	}
	thread->position = state == EVENT_STATE_RUNNABLE ? QUEUED : ASLEEP;
	thread->runtime = runtime;
	thread->run_delay = run_delay;
	thread->arrivals = task->sched_info.pcount;
}

#endif
