/*
 * Why a runnable thread waited: who held the CPU, and whether a quota held the thread back.
 *
 * The task that a switch takes off the CPU explains a short wait. For long ones each CPU remembers
 * its last long tenures. A wait has a leg on each CPU that the thread was queued on, and the
 * longest leg names the CPU and its holder.
 */
#ifndef BPF_CPU_WAITS_H
#define BPF_CPU_WAITS_H

#include "bpf/bystanders.h"
#include "bpf/throttling.h"

/* For a wait and for a tenure alike. */
#define LONG_STRETCH_NS 100000
#define TENURES         8
#define STILL_RUNNING   (~0ULL)

struct tenure {
	__u64 start;
	__u64 end;
	__u64 key;                      /* if it is traced */
	const struct task_struct *task; /* which may be gone by now */
	int pid;
};

struct cpu_history {
	__u64 current;
	struct tenure tenures[TENURES];
} __attribute__((aligned(64)));

/* Not a per-CPU map, since a migration reads another CPU's. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1); /* becomes the number of possible CPUs */
	__type(key, __u32);
	__type(value, struct cpu_history);
} cpu_histories SEC(".maps");

static __always_inline void set_holder(struct tenure *tenure, const struct task_struct *task,
				       const struct thread *thread)
{
	tenure->task = task;
	tenure->pid = task->pid;
	tenure->key = thread ? thread->key : 0;
}

/* All that a switch between two untraced tasks pays for. A short tenure is overwritten. */
static __always_inline void hand_over_cpu(const struct task_struct *prev,
					  const struct thread *leaving,
					  const struct task_struct *next,
					  const struct thread *arriving, __u64 now)
{
	const __u32 cpu = bpf_get_smp_processor_id();
	struct cpu_history *history = bpf_map_lookup_elem(&cpu_histories, &cpu);

	if (!history)
		return;

	struct tenure *tenure = &history->tenures[history->current % TENURES];

	if (now - tenure->start >= LONG_STRETCH_NS) {
		/* Again, in case the switch that began it was not seen. */
		set_holder(tenure, prev, leaving);
		tenure->end = now;
		tenure = &history->tenures[++history->current % TENURES];
	}
	set_holder(tenure, next, arriving);
	tenure->start = now;
	tenure->end = STILL_RUNNING;
}

/* For how much of [from, to] the task of one tenure held the CPU, over all of its tenures. */
__noinline __u64 time_held(const struct cpu_history *history, __u64 index, __u64 from, __u64 to)
{
	__u64 held = 0;

	for (int i = 0; history && i < TENURES; i++) {
		const struct tenure *tenure = &history->tenures[i];
		const __u64 start = tenure->start > from ? tenure->start : from;
		const __u64 end = tenure->end < to ? tenure->end : to;

		if (tenure->pid == history->tenures[index % TENURES].pid && end > start)
			held += end - start;
	}
	return held;
}

/* The index of a tenure of whoever held the CPU longest, or TENURES if none reaches that far. */
__noinline __u32 main_tenure(const struct cpu_history *history, __u64 from, __u64 to)
{
	/* Kept in memory, where the verifier does not follow its every value. */
	volatile __u32 best = TENURES;
	__u64 most = 0;

	for (__u32 i = 0; i < TENURES; i++) {
		const __u64 held = time_held(history, i, from, to);

		if (held > most) {
			most = held;
			best = i;
		}
	}
	return best;
}

/* 0 for the idle task. `otherwise` stands for a run of short tenures. */
static __noinline __u64 main_holder(__u32 cpu, __u64 from, __u64 to, __u64 otherwise)
{
	const struct cpu_history *history = bpf_map_lookup_elem(&cpu_histories, &cpu);

	if (!history)
		return otherwise;

	__u64 index = main_tenure(history, from, to);

	barrier_var(index);
	if (index >= TENURES)
		return otherwise;

	const struct tenure *tenure = &history->tenures[index];
	const struct task_struct *task = tenure->task;

	if (tenure->key || !tenure->pid)
		return tenure->key;
	return BPF_CORE_READ(task, pid) == tenure->pid ? bystander_key(task) : 0;
}

static __always_inline void begin_leg(struct cpu_wait *wait, const struct cfs_rq *queue, bool typed,
				      __u64 now)
{
	wait->leg_start = now;
	wait->queue = queue;
	wait->throttled_before = throttled_so_far(queue, typed);
}

static __always_inline void begin_cpu_wait(const struct task_struct *task, struct thread *thread,
					   __u64 now)
{
	thread->cpu_wait.longest_leg = 0;
	thread->cpu_wait.throttled = 0;
	begin_leg(&thread->cpu_wait, group_queue(task), true, now);
}

static __always_inline void end_leg(const struct task_struct *task, struct cpu_wait *wait,
				    __u64 last_holder, __u64 now)
{
	const __s64 length = now - wait->leg_start;

	if (length < LONG_STRETCH_NS)
		return;
	/* Otherwise the task has changed groups, and the old queue may be gone. */
	if (wait->queue == group_queue(task)) {
		const __s64 throttled =
			throttled_so_far(wait->queue, false) - wait->throttled_before;

		if (throttled > 0)
			wait->throttled += throttled < length ? throttled : length;
	}
	if ((__u64)length > wait->longest_leg) {
		wait->longest_leg = length;
		wait->cpu = task_cpu(task);
		wait->behind = main_holder(wait->cpu, wait->leg_start, now, last_holder);
	}
}

/* Before the switch's own event. */
static __noinline void end_cpu_wait(const struct task_struct *task, struct thread *thread,
				    __u64 last_holder, __u64 now)
{
	struct cpu_wait *wait = &thread->cpu_wait;

	if (!wait->leg_start)
		return;
	end_leg(task, wait, last_holder, now);
	wait->leg_start = 0;
	if (!wait->longest_leg)
		return;

	const struct outgoing out = reserve(sizeof(struct cpu_wait_event));
	struct cpu_wait_event *event = out.event;

	if (!event) {
		thread->knowledge = STATE_LOST;
		count_loss(LOSS_SCHEDULER, 1);
		return;
	}
	*event = (struct cpu_wait_event){
		.kind = EVENT_CPU_WAIT,
		.cpu = wait->cpu,
		.time = now,
		.thread = thread->key,
		.behind = wait->behind,
		.throttled = wait->throttled,
	};
	submit(out);
}

#endif
