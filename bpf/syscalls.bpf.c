/* Syscalls: each is either sent as an event or counted. These hooks run for every task. */
#include "bpf/syscall_counters.h"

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
	return thread->call_slept || duration >= settings.min_duration;
}

static __always_inline void finish_call(struct thread *thread, __u64 end, long result, __u8 flags)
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
			};
			submit(out);
			return;
		}
		count_loss(LOSS_SYSCALL_ROWS, 1);
	}
	count_call(thread, duration, flags & EVENT_SYSCALL_FAILED);
}

static __always_inline void begin_call(struct thread *thread, __u32 number, __u64 start)
{
	/* In this order, so that a sweep which sees the same start twice has a matching number. */
	WRITE_ONCE(thread->call_start, start);
	WRITE_ONCE(thread->call_number, number);
	thread->call_slept = false;
	WRITE_ONCE(thread->call_phase, CALL_INSIDE);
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
		count_call(thread, 0, false);
	begin_call(thread, table_number(task, (int)number), bpf_ktime_get_ns());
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
		begin_call(thread, table_number(task, number), flags ? traced_since(thread) : now);
	}
	if (thread->call_number & SYSCALL_COMPAT)
		result = (int)result;
	finish_call(thread, now, result, flags | result_flags(thread->call_number, result));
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
			finish_call(thread, bpf_ktime_get_ns(), 0, EVENT_SYSCALL_NO_RESULT);
		else if (!send_open_call(thread, thread->call_number, thread->call_start, 0))
			count_loss(LOSS_SYSCALL_COUNTS, 1);
	}
	for (int i = 0; i < SYSCALL_SLOTS; i++)
		empty_slot(thread, &thread->slots[i]);
	return 0;
}
