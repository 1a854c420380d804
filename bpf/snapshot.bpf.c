/*
 * A task iterator for what no hook will see: the stacks of threads that wait on and on, and the
 * ranks of processes that were already running. Reading another task's memory can block, so this is
 * kept apart from the sweep and off the draining thread.
 */
#include "bpf/stacks.h"

SEC("iter.s/task")
int snapshot(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct thread *thread = task ? find_thread(task) : NULL;

	if (!thread || (task->flags & (PF_EXITING | PF_KTHREAD)))
		return 0;
	if (!thread->rank.looked_up && thread->key == thread->process) {
		find_rank(task, true, &thread->rank);
		send_rank(&thread->rank, thread->process, traced_since(thread));
	}
	if (task_is_on_cpu(task) || !traces(SOURCE_STACKS))
		return 0;

	const __u64 reported = thread->reported_call_start;
	const bool in_call = thread->call_phase == CALL_INSIDE && thread->call_start == reported;
	const bool since_start = thread->call_phase == CALL_UNKNOWN && !thread->left;
	const struct stack_request request = {
		.task = task,
		.thread = thread,
		.start = in_call ? reported : traced_since(thread),
		.futex = is_futex_class(thread->call_class) ? thread->call_object : 0,
		.in_syscall = reported,
		.whole = true,
	};
	const char tick = 0;

	if ((!in_call && !since_start) || thread->snapshot_start == request.start)
		return 0;
	if (send_stack(&request, STACK_OF_OPEN_CALL))
		thread->snapshot_start = request.start;
	/* As in the sweep, this paces the reader. */
	(void)bpf_seq_write(context->meta->seq, &tick, sizeof(tick));
	return 0;
}
