/* Switches, wake-ups and migrations. All run with interrupts off and scheduler locks held. */
#include "bpf/cpu_waits.h"
#include "bpf/local_traffic.h"
#include "bpf/memory_stalls.h"
#include "bpf/missed_events.h"
#include "bpf/waits.h"

static __always_inline void lose_state(struct thread *thread)
{
	if (thread)
		thread->knowledge = STATE_LOST;
}

/* Before the switch's own event. `holder` is the key of the task that makes way. */
static __always_inline void arrive(const struct task_struct *task, struct thread *thread,
				   __u64 holder, __u64 now)
{
	check_arriving(task, thread);
	end_cpu_wait(task, thread, holder, now);
	end_stall_sleep(thread);
	if (thread->introduced)
		check_affinity(task, thread->key, &thread->affinity, now);
}

/* After the switch's own event. */
static __always_inline void leave(const struct task_struct *task, struct thread *thread,
				  enum event_state state, __u64 now)
{
	thread->left = now;
	thread->cpu_wait.leg_start = 0;
	if (state == EVENT_STATE_RUNNABLE)
		begin_cpu_wait(task, thread, now);
	else if (state != EVENT_STATE_DEAD && traces(SOURCE_MEMORY))
		check_stall_sleep(task, thread, now);
	if (thread->introduced)
		check_affinity(task, thread->key, &thread->affinity, now);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	struct thread *leaving = find_thread(prev);
	struct thread *arriving = find_thread(next);
	const __u64 entered = bpf_ktime_get_ns();

	hand_over_cpu(prev, leaving, next, arriving, entered);
	/* Without the barrier clang ORs the two pointers, which the verifier refuses. */
	if (!leaving) {
		barrier_var(arriving);
		if (!arriving)
			return 0;
	}
	if (!control.recording)
		return 0;

	/* A task preempted on its way to sleep has set its state, but stays on the run queue. */
	const enum event_state state = preempt ? EVENT_STATE_RUNNABLE : waiting_state(prev);
	const bool displaced = state == EVENT_STATE_RUNNABLE;

	if (leaving && !displaced)
		leaving->call_slept = true;
	if (leaving)
		check_leaving(prev, leaving, state);

	/* A bystander is worth naming only if a traced thread waits while it has the CPU. */
	const __u64 prev_key = key_of(prev, leaving);
	const __u64 next_key = arriving || displaced ? key_of(next, arriving) : 0;

	if (arriving)
		arrive(next, arriving, prev_key, entered);

	const struct outgoing out = state == EVENT_STATE_DEAD
					    ? reserve_vital(sizeof(struct switch_event))
					    : reserve(sizeof(struct switch_event));
	struct switch_event *event = out.event;
	const __u64 now = bpf_ktime_get_ns();

	if (event) {
		*event = (struct switch_event){
			.kind = EVENT_SWITCH,
			.prev_coverage = take_coverage(leaving),
			.next_coverage = take_coverage(arriving),
			.prev_state = state,
			.cpu = bpf_get_smp_processor_id(),
			.time = now,
			.prev = prev_key,
			.next = next_key,
		};
		submit(out);
	} else {
		lose_state(leaving);
		lose_state(arriving);
		count_loss(LOSS_SCHEDULER, 1);
	}
	if (settings.details && arriving)
		note_arriving(next, arriving, now);
	if (settings.details && leaving)
		note_leaving(ctx, prev, leaving, state, now);
	if (leaving)
		leave(prev, leaving, state, now);
	return 0;
}

static __always_inline enum event_wake_source wake_source(void)
{
	__u32 count;

	if (!settings.hardirq_mask ||
	    !read_preempt_count(settings.preempt_count_from_runqueue, &count))
		return EVENT_WAKE_UNKNOWN;
	if (count & settings.hardirq_mask)
		return EVENT_WAKE_HARDIRQ;
	return count & SOFTIRQ_SERVING ? EVENT_WAKE_SOFTIRQ : EVENT_WAKE_TASK;
}

/* sched_waking runs in the waker's context. sched_wakeup may run later, on another CPU. */
SEC("tp_btf/sched_waking")
int BPF_PROG(on_wake, struct task_struct *task)
{
	struct thread *thread = find_thread(task);
	/*
	 * Before Linux 6.2 a look-up fails if it interrupts another. So there, an interrupt's
	 * wake-up of any task with storage is sent, and the correlator ignores those that it does
	 * not trace.
	 */
	const bool in_doubt = settings.lookup_fails_in_interrupts && !thread && task->bpf_storage;

	if ((!thread && !in_doubt) || !control.recording)
		return 0;

	const enum event_wake_source source = wake_source();

	if (thread)
		thread->woken = true;
	if (!thread && source == EVENT_WAKE_TASK)
		return 0;

	struct task_struct *current = bpf_get_current_task_btf();
	const bool by_current = source == EVENT_WAKE_SOFTIRQ ? is_delivering_own_packet(current)
							     : source != EVENT_WAKE_HARDIRQ;
	struct thread *waking = by_current ? find_thread(current) : NULL;
	const __u64 waker = by_current ? key_of(current, waking) : 0;
	const struct outgoing out = reserve(sizeof(struct wake_event));
	struct wake_event *event = out.event;

	if (!event) {
		lose_state(thread);
		count_loss(LOSS_SCHEDULER, 1);
		return 0;
	}
	*event = (struct wake_event){
		.kind = EVENT_WAKE,
		.coverage = take_coverage(thread),
		.from_state = task_is_on_cpu(task) ? EVENT_STATE_RUNNING : waiting_state(task),
		.source = source,
		.time = bpf_ktime_get_ns(),
		.thread = thread ? thread->key : task_key(task),
		.waker = waker,
	};
	if (thread && waking && source == EVENT_WAKE_TASK)
		note_release(waking, thread, event->time);
	/* One that was preempted on its way to sleep is waiting already. */
	if (thread && !thread->cpu_wait.leg_start)
		begin_cpu_wait(task, thread, event->time);
	submit(out);
	return 0;
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(on_first_wake, struct task_struct *task)
{
	struct thread *thread = find_thread(task);

	if (thread && control.recording)
		begin_cpu_wait(task, thread, bpf_ktime_get_ns());
	return 0;
}

/* The task is still on its old CPU. */
SEC("tp_btf/sched_migrate_task")
int BPF_PROG(on_migrate, struct task_struct *task, int cpu)
{
	struct thread *thread = find_thread(task);

	if (!thread || !thread->cpu_wait.leg_start || !control.recording)
		return 0;

	const __u64 now = bpf_ktime_get_ns();

	end_leg(task, &thread->cpu_wait, 0, now);
	begin_leg(&thread->cpu_wait, group_queue_on(task, cpu), false, now);
	return 0;
}
