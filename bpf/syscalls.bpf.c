/* Syscalls: each is either sent as an event or counted. These hooks run for every task. */
#include "bpf/mappings.h"
#include "bpf/stacks.h"
#include "bpf/syscall_counters.h"
#include "bpf/waits.h"

static __always_inline __u8 result_flags(__u32 number, long result)
{
	/* These return whatever the interrupted code had in its register. */
	if (number == NR_RT_SIGRETURN || number == NR_COMPAT_SIGRETURN ||
	    number == NR_COMPAT_RT_SIGRETURN)
		return EVENT_SYSCALL_NO_RESULT;
	if (result >= 0 || result < -MAX_ERRNO)
		return 0;
	if (-result >= ERESTARTSYS && -result <= ERESTART_RESTARTBLOCK)
		return EVENT_SYSCALL_NO_RESULT;
	return EVENT_SYSCALL_FAILED;
}

static __always_inline bool deserves_row(const struct thread *thread, __u64 duration)
{
	if (!settings.min_duration || thread->reported_call_start == thread->call_start)
		return true;
	/* A yield loop is spinning, and would bury everything else. */
	if (thread->call_number == NR_SCHED_YIELD || thread->call_number == NR_COMPAT_SCHED_YIELD)
		return false;
	return thread->call_slept || thread->call_released || duration >= settings.min_duration;
}

/* Returns whether the call got a row. */
static __always_inline bool finish_call(struct thread *thread, __u64 end, long result, __u8 flags)
{
	const __u64 duration = end > thread->call_start ? end - thread->call_start : 0;

	WRITE_ONCE(thread->call_phase, CALL_OUTSIDE);
	if ((flags & EVENT_SYSCALL_OPEN_AT_START) || deserves_row(thread, duration)) {
		const struct outgoing out = reserve(sizeof(struct syscall_event));
		struct syscall_event *event = out.event;

		if (event) {
			*event = (struct syscall_event){
				.kind = EVENT_SYSCALL,
				.flags = flags,
				.number = thread->call_number,
				.thread = thread->key,
				.start = thread->call_start,
				.duration = duration,
				.result = result,
				.object = thread->call_object,
			};
			submit(out);
			return true;
		}
		count_loss(LOSS_SYSCALL_ROWS, 1);
	}
	count_call(thread, duration, result, flags & EVENT_SYSCALL_FAILED);
	return false;
}

/* A `start` of 0 is now, read last so that the call is not charged for naming its file. */
static __always_inline void begin_call(struct task_struct *task, struct thread *thread,
				       const struct pt_regs *regs, int raw_number, __u64 start,
				       bool can_cast)
{
	const __u32 number = table_number(task, raw_number);
	const enum syscall_class class = class_of(number);
	const __u64 object = call_object(task, regs, class, can_cast);

	/* In this order, so that a sweep which sees the same start twice has a matching number. */
	WRITE_ONCE(thread->call_start, start ?: bpf_ktime_get_ns());
	WRITE_ONCE(thread->call_number, number);
	thread->call_class = class;
	thread->call_object = object;
	thread->call_slept = false;
	thread->call_released = RELEASED_NOBODY;
	WRITE_ONCE(thread->call_phase, CALL_INSIDE);
}

/* Some calls' file or mapping exists only once they return. */
static __always_inline void note_result(struct task_struct *task, struct thread *thread,
					const struct pt_regs *regs, long result)
{
	const enum syscall_class class = thread->call_class;

	/* Or the next page fault would be charged with this call's waits. */
	forget_blocking(thread);
	if (result == -ETIMEDOUT && is_futex_class(class))
		thread->timed_out = thread->arrived;
	if (class == CLASS_CONNECT || (class == CLASS_OPEN && result >= 0))
		thread->call_object =
			file_key(task,
				 file_at(task, class == CLASS_OPEN ? (__u64)result
								   : syscall_argument(regs, 0)),
				 class == CLASS_CONNECT);
	else
		note_mapping(task, thread, class, regs, result);
}

/* Such a call is the tracer's own, and is not counted. */
static __always_inline bool is_cuda_marker(const struct thread *thread)
{
	return thread->call_class == CLASS_GETTID && thread->call_object;
}

/* The user stack has not changed since the call began. */
static __always_inline void send_call_stack(struct task_struct *task, struct thread *thread,
					    __u64 end)
{
	const __u64 duration = end - thread->call_start;
	const struct stack_request request = {
		.task = task,
		.thread = thread,
		.start = thread->call_start,
		.duration = duration,
		.futex = is_futex_class(thread->call_class) ? thread->call_object : 0,
		.correlation = is_cuda_marker(thread) ? thread->call_object : 0,
		.in_syscall = !is_cuda_marker(thread),
		.whole = is_cuda_marker(thread) || duration >= LONG_WAIT_NS ||
			 thread->call_released == RELEASED_LONG_WAIT,
		.kernel_only = thread->call_class == CLASS_EXEC,
	};

	if (!request.kernel_only || thread->longest_wait)
		(void)send_stack(&request, STACK_OF_CALL);
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_syscall_enter, struct pt_regs *regs, long number)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = find_thread(task);

	if (!thread || !control.recording)
		return 0;
	/* The kernel skipped the exit hook. The call's length is lost, but it still counts. */
	if (thread->call_phase == CALL_INSIDE)
		count_call(thread, 0, 0, false);
	thread->longest_wait = 0;
	begin_call(task, thread, regs, (int)number, 0, settings.file_type);
	return 0;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_syscall_exit, struct pt_regs *regs, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = find_thread(task);

	if (!thread || !control.recording)
		return 0;

	const __u64 now = bpf_ktime_get_ns();
	const __u8 phase = thread->call_phase;
	__u8 flags = 0;

	if (phase != CALL_INSIDE) {
		const int number = saved_syscall_number(regs);

		if (phase == CALL_NEWBORN || number < 0) {
			thread->call_phase = CALL_OUTSIDE;
			return 0;
		}
		/* Otherwise seccomp refused the call, which it does ahead of the entry hook. */
		if (phase == CALL_UNKNOWN)
			flags = EVENT_SYSCALL_OPEN_AT_START;
		begin_call(task, thread, regs, number, flags ? traced_since(thread) : now, false);
	}
	if (thread->call_number & SYSCALL_COMPAT)
		result = (int)result;
	if (settings.details)
		note_result(task, thread, regs, result);
	flags |= result_flags(thread->call_number, result);
	if (is_cuda_marker(thread))
		thread->call_phase = CALL_OUTSIDE;
	else if (!finish_call(thread, now, result, flags))
		return 0;
	if (settings.details && traces(SOURCE_STACKS))
		send_call_stack(task, thread, now);
	return 0;
}

/* Stands in for the two above when stacks are taken but syscalls are not traced. */
SEC("tp_btf/sys_exit")
int BPF_PROG(on_mapping_call, struct pt_regs *regs, long result)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const enum syscall_class class = class_of(table_number(task, saved_syscall_number(regs)));
	const struct thread *thread = changes_mappings(class) ? find_thread(task) : NULL;

	if (thread && control.recording)
		note_mapping(task, thread, class, regs, result);
	return 0;
}

/* An exiting thread's storage goes with it, whether or not the recording has just stopped. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_last_syscall, struct task_struct *task)
{
	struct thread *thread = find_thread(task);

	if (!thread)
		return 0;
	if (thread->call_phase == CALL_INSIDE) {
		if (control.recording)
			(void)finish_call(thread, bpf_ktime_get_ns(), 0, EVENT_SYSCALL_NO_RESULT);
		else if (!send_open_call(thread, thread->call_number, thread->call_start, 0))
			count_loss(LOSS_SYSCALL_COUNTS, 1);
	}
	for (int i = 0; i < SYSCALL_SLOTS; i++)
		empty_slot(thread, &thread->slots[i]);
	return 0;
}
