/* Time that a thread loses to a shortage of memory. It is in at most one stall at a time. */
#ifndef BPF_MEMORY_STALLS_H
#define BPF_MEMORY_STALLS_H

#include "bpf/threads.h"

/* The sleep that memory.high imposes follows a fruitless reclaim within this time. */
#define PENALTY_FOLLOWS_NS 200000

static __noinline void send_stall(const struct thread *thread, enum event_stall kind, __u64 start,
				  __u64 end)
{
	const struct outgoing out = reserve(sizeof(struct stall_event));
	struct stall_event *event = out.event;

	if (!event) {
		count_loss(LOSS_MEMORY_STALLS, 1);
		return;
	}
	*event = (struct stall_event){
		.kind = EVENT_MEMORY_STALL,
		.stall = kind,
		.thread = thread->key,
		.start = start,
		.duration = end - start,
	};
	submit(out);
}

static __always_inline void begin_stall(struct thread *thread, enum event_stall kind, bool is_sleep,
					__u64 now)
{
	thread->stall.kind = kind;
	thread->stall.is_sleep = is_sleep;
	WRITE_ONCE(thread->stall.start, now);
}

static __always_inline void end_stall(struct thread *thread)
{
	const __u64 start = thread->stall.start;

	/* In this order, so that a sweep which still sees the start has an earlier time. */
	WRITE_ONCE(thread->stall.start, 0);
	thread->stall.last_end = bpf_ktime_get_ns();
	send_stall(thread, thread->stall.kind, start, thread->stall.last_end);
}

/* Only with pressure stall information turned on does the kernel mark its stalls. */
static __always_inline bool in_memstall(const struct task_struct *task)
{
	return bpf_core_field_exists(task->in_memstall) &&
	       BPF_CORE_READ_BITFIELD(task, in_memstall);
}

/* The stalls that have no tracepoint are sleeps, and last until the thread runs again. */
static __noinline void check_stall_sleep(const struct task_struct *task, struct thread *thread,
					 __u64 now)
{
	const bool marked = in_memstall(task);

	if (thread->stall.start)
		return;
	if (thread->stall.kind == EVENT_STALL_LIMIT && task->__state == TASK_KILLABLE &&
	    !BPF_CORE_READ_BITFIELD(task, in_iowait) &&
	    (marked || now - thread->stall.last_end < PENALTY_FOLLOWS_NS))
		begin_stall(thread, EVENT_STALL_LIMIT, true, now);
	else if (marked)
		begin_stall(thread, EVENT_STALL_OTHER, true, now);
}

static __always_inline void end_stall_sleep(struct thread *thread)
{
	if (thread->stall.start && thread->stall.is_sleep)
		end_stall(thread);
}

/* What there is so far of a stall that may outlast the recording. */
static __always_inline void collect_stall(const struct task_struct *task,
					  const struct thread *thread)
{
	const __u64 start = READ_ONCE(thread->stall.start);

	/* The flag is set throughout reclaim, and guards against an end that no hook saw. */
	if (!start ||
	    (thread->stall.is_sleep ? task_is_on_cpu(task) : !(task->flags & PF_MEMALLOC)))
		return;

	const enum event_stall kind = READ_ONCE(thread->stall.kind);
	const __u64 now = bpf_ktime_get_ns();

	if (READ_ONCE(thread->stall.start) == start)
		send_stall(thread, kind, start, now);
}

#endif
