/*
 * A task iterator, run by the recorder, for all that no hook reports because nothing happens:
 * threads that already exist, calls that do not return, counters of threads that have gone quiet.
 */
#include "bpf/memory_stalls.h"
#include "bpf/syscall_counters.h"

static __always_inline void identify_recorder(void)
{
	const struct task_struct *recorder = bpf_get_current_task_btf();
	const struct pid *pid = BPF_CORE_READ(recorder, thread_pid);
	const __u32 level = BPF_CORE_READ(pid, level);
	const struct upid *upid = upid_at(pid, level);

	control.recorder_tgid = recorder->tgid;
	control.recorder_pid_level = level;
	control.recorder_pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
	if (settings.cgroup_fd)
		identify_cgroup(recorder);
}

static __always_inline bool collect_state(const struct task_struct *task, struct thread *thread)
{
	if (thread->knowledge == STATE_CURRENT || !traces(SOURCE_SCHED))
		return true;

	const struct outgoing out = reserve_vital(sizeof(struct state_event));
	struct state_event *event = out.event;

	if (!event)
		return false;
	event->time = bpf_ktime_get_ns();
	event->state = waiting_state(task);
	if (task_is_on_cpu(task)) {
		/* Half-way into a sleep: its switch event may or may not have been missed. */
		if (event->state != EVENT_STATE_RUNNABLE) {
			bpf_ringbuf_discard(event, out.wakeup);
			return false;
		}
		event->state = EVENT_STATE_RUNNING;
	}
	event->kind = EVENT_STATE;
	event->coverage = take_coverage(thread);
	event->cpu = task_cpu(task);
	event->thread = thread->key;
	submit(out);
	control.snapshot_wanted = true;
	return true;
}

static __always_inline bool collect_open_call(struct task_struct *task, struct thread *thread)
{
	const __u64 start = READ_ONCE(thread->call_start);
	const __u32 number = READ_ONCE(thread->call_number);
	const __u8 phase = READ_ONCE(thread->call_phase);

	if (phase == CALL_INSIDE) {
		if (start >= control.open_calls_before || READ_ONCE(thread->call_start) != start)
			return true;
		return send_open_call(thread, number, start, 0);
	}

	if (phase != CALL_UNKNOWN || thread->reported_call_start)
		return true;

	const enum event_state state = waiting_state(task);
	const struct pt_regs *regs = (const struct pt_regs *)bpf_task_pt_regs(task);
	const int saved = saved_syscall_number(regs);
	const bool waits = state == EVENT_STATE_SLEEPING || state == EVENT_STATE_BLOCKED;

	if (saved < 0 ||
	    (!waits && (state == EVENT_STATE_STOPPED || !saved_syscall_is_running(regs))))
		return true;

	const __u32 saved_number = table_number(task, saved);
	const enum syscall_class class = class_of(saved_number);
	const __u64 object = call_object(task, regs, class, false);

	/* The fields are the thread's again if it has woken meanwhile. */
	if (READ_ONCE(thread->call_phase) != CALL_UNKNOWN)
		return true;
	thread->call_class = class;
	thread->call_object = object;
	return send_open_call(thread, saved_number, traced_since(thread),
			      EVENT_SYSCALL_OPEN_AT_START);
}

static __noinline bool collect_slot(const struct thread *thread, struct syscall_slot *slot)
{
	/* Read first: if the thread reopens the slot meanwhile, this serial no longer claims it. */
	const __u64 serial = READ_ONCE(slot->unsent);

	if (!serial || READ_ONCE(slot->epoch) == control.epoch)
		return true;
	return !READ_ONCE(thread->counting) && send_slot(thread, slot, serial);
}

static __always_inline void collect(struct task_struct *task, struct thread *thread)
{
	/* An exiting thread may have had its last switch, and must not come back to life. */
	if (!(task->flags & PF_EXITING)) {
		introduce(task, thread);
		if (!thread->introduced || !collect_state(task, thread))
			control.sweep_incomplete = true;
		if (traces(SOURCE_SYSCALLS) && !collect_open_call(task, thread))
			control.sweep_incomplete = true;
		if (control.recording && traces(SOURCE_SCHED))
			check_affinity(task, thread->key, &thread->affinity, 0);
		collect_stall(task, thread);
	}
	for (int i = 0; i < SYSCALL_SLOTS; i++) {
		if (!collect_slot(thread, &thread->slots[i]))
			control.sweep_incomplete = true;
	}
}

SEC("iter/task")
int sweep(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task)
		return 0;
	if (control.sweep_mode == SWEEP_IDENTIFY) {
		identify_recorder();
		return 0;
	}
	if (control.sweep_mode == SWEEP_ADOPT || (settings.cgroup_fd && control.recording))
		(void)adopt_if_selected(task);

	struct thread *thread = find_thread(task);

	if (control.sweep_mode == SWEEP_COLLECT && thread) {
		const char tick = 0;

		collect(task, thread);
		/* A byte a thread lets the recorder read a few at a time, and drain in between. */
		(void)bpf_seq_write(context->meta->seq, &tick, sizeof(tick));
	}
	return 0;
}
