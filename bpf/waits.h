/* What a switch adds beyond its event: the stacks and lengths of waits. */
#ifndef BPF_WAITS_H
#define BPF_WAITS_H

#include "bpf/stacks.h"

/* Outside syscalls, a thread gets whole stacks at this rate and in bursts of this many. */
#define WHOLE_STACK_INTERVAL_NS 1000000
#define WHOLE_STACK_BURST       32
/* Waits closer together than this may be parts of one page fault. */
#define SAME_FAULT_NS 200000
/* From a time-out to the next try. Taking the time-out's stack is part of it. */
#define RETRY_NS 1000000

static __always_inline bool is_inside_call(struct task_struct *task, const struct thread *thread)
{
	if (!traces(SOURCE_SYSCALLS))
		return false;
	if (thread->call_phase == CALL_UNKNOWN)
		return saved_syscall_number((const struct pt_regs *)bpf_task_pt_regs(task)) >= 0;
	/* A yield gets no row that could carry a stack. */
	return thread->call_phase == CALL_INSIDE && thread->call_number != NR_SCHED_YIELD;
}

static __always_inline bool take_whole_stack_turn(struct thread *thread, __u64 now)
{
	if (thread->next_stack_turn > now + WHOLE_STACK_BURST * WHOLE_STACK_INTERVAL_NS)
		return false;
	if (thread->next_stack_turn < now)
		thread->next_stack_turn = now;
	thread->next_stack_turn += WHOLE_STACK_INTERVAL_NS;
	return true;
}

static __always_inline void forget_blocking(struct thread *thread)
{
	thread->blocked_lately = 0;
	thread->left_blocked = false;
}

/* A syscall's stack is taken as it returns. For any other wait, this is the only chance. */
static __always_inline void note_leaving(void *context, struct task_struct *task,
					 struct thread *thread, enum event_state state, __u64 now)
{
	if (state != EVENT_STATE_RUNNABLE &&
	    (state != EVENT_STATE_BLOCKED || now - thread->arrived > SAME_FAULT_NS))
		thread->blocked_lately = 0;
	thread->left_blocked = state == EVENT_STATE_BLOCKED;
	if (!traces(SOURCE_STACKS) || (task->flags & (PF_KTHREAD | PF_EXITING)) ||
	    is_inside_call(task, thread))
		return;

	const struct stack_request request = {
		.context = context,
		.task = task,
		.thread = thread,
		.start = now,
		.whole = take_whole_stack_turn(thread, now),
	};

	(void)send_stack(&request, STACK_OF_WAIT);
}

/* The kernel stack is still that of the wait, and by now it is known to be worth the cost. */
static __always_inline void note_arriving(struct task_struct *task, struct thread *thread,
					  __u64 now)
{
	const __u64 waited = now - (thread->left ?: traced_since(thread));

	thread->arrived = now;
	if (thread->left_blocked)
		thread->blocked_lately += waited;
	if (!traces(SOURCE_STACKS) || waited < LONG_WAIT_NS || waited <= thread->longest_wait ||
	    !is_inside_call(task, thread))
		return;

	const long size =
		bpf_get_task_stack(task, thread->wait_frames, sizeof(thread->wait_frames), 0);

	thread->longest_wait = waited;
	thread->wait_frames_size = size > 0 ? size : 0;
}

/* A futex call that wakes a thread has released something, and reports will ask from where. */
static __always_inline void note_release(struct thread *waker, const struct thread *woken,
					 __u64 now)
{
	if (waker->call_phase != CALL_INSIDE || !is_futex_class(waker->call_class))
		return;
	/* A wait for the GIL is a long one that times out, and then one of microseconds. */
	if (now - woken->left >= LONG_WAIT_NS || woken->left - woken->timed_out < RETRY_NS)
		waker->call_released = RELEASED_LONG_WAIT;
	else if (!waker->call_released)
		waker->call_released = RELEASED_SHORT_WAIT;
}

#endif
