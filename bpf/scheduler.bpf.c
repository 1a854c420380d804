/* Switches and wake-ups. Both hooks run with interrupts off and scheduler locks held. */
#include "bpf/missed_events.h"
#include "bpf/waits.h"

#define BYSTANDER_CACHE_SIZE 128
/* One thread stands for every task outside the recorder's PID namespace. */
#define KEY_OUTSIDE  1
#define OUTSIDE_NAME "[outside]"

/* Who was lately introduced through this CPU's ring, and under which name. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, BYSTANDER_CACHE_SIZE);
	__type(key, __u32);
	__type(value, __u64);
} bystanders SEC(".maps");

/* The key of a task that is not traced. A stranger's name and ids never leave the kernel. */
static __noinline __u64 bystander_key(const struct task_struct *task)
{
	if (!task->pid)
		return 0;
	/* A reaped task has lost its ids, and with them the proof that it is no stranger. */
	if (!BPF_CORE_READ(task, thread_pid))
		return 0;

	const bool visible = visible_id(task);
	const __u64 key = visible ? task_key(task) : KEY_OUTSIDE;
	const __u32 index = key % BYSTANDER_CACHE_SIZE;
	__u64 *cached = bpf_map_lookup_elem(&bystanders, &index);
	__u64 name[2] = { 0 };

	if (!cached || (visible && bpf_core_read(name, sizeof(name), &task->comm)))
		return 0;

	const __u64 signature = key ^ name[0] ^ name[1];

	if (*cached == signature)
		return key;

	const struct outgoing out = reserve(sizeof(struct lifecycle_event));

	if (!out.event)
		return 0;
	if (visible)
		describe(out.event, EVENT_THREAD, task, key);
	else
		*(struct lifecycle_event *)out.event = (struct lifecycle_event){
			.kind = EVENT_THREAD,
			.time = control.start,
			.thread = key,
			.process = key,
			.comm = OUTSIDE_NAME,
			.process_comm = OUTSIDE_NAME,
		};
	submit(out);
	*cached = signature;
	return key;
}

static __always_inline __u64 key_of(const struct task_struct *task, const struct thread *thread)
{
	return thread ? thread->key : bystander_key(task);
}

static __always_inline void lose_state(struct thread *thread)
{
	if (thread)
		thread->knowledge = STATE_LOST;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	struct thread *leaving = find_thread(prev);
	struct thread *arriving = find_thread(next);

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
	if (arriving)
		check_arriving(next, arriving);

	/* A bystander is worth naming only if it takes the CPU from a traced thread. */
	const __u64 next_key = arriving || displaced ? key_of(next, arriving) : 0;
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
			.prev = leaving ? leaving->key : 0,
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
		leaving->left = now;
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
	const bool in_doubt =
		settings.lookup_fails_in_interrupts && !thread && BPF_CORE_READ(task, bpf_storage);

	if ((!thread && !in_doubt) || !control.recording)
		return 0;

	const enum event_wake_source source = wake_source();

	if (thread)
		thread->woken = true;
	if (!thread && source == EVENT_WAKE_TASK)
		return 0;

	struct task_struct *current = bpf_get_current_task_btf();
	struct thread *waking = source == EVENT_WAKE_HARDIRQ ? NULL : find_thread(current);
	const __u64 waker = source == EVENT_WAKE_HARDIRQ ? 0 : key_of(current, waking);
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
	submit(out);
	return 0;
}
