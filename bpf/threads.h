/* Which threads are traced, what is kept for each, and how they are introduced to the recorder. */
#ifndef BPF_THREADS_H
#define BPF_THREADS_H

#include "bpf/affinity.h"
#include "bpf/cgroups.h"
#include "bpf/output.h"
#include "bpf/rank.h"

#define SYSCALL_SLOTS      18
#define SYSCALL_INDEX_SIZE 512
#define MAX_ANCESTORS      64

enum call_phase {
	CALL_UNKNOWN, /* no entry or exit seen yet */
	CALL_NEWBORN, /* will leave a clone() that its parent entered */
	CALL_INSIDE,
	CALL_OUTSIDE,
};

/* What the recorder knows of a thread's scheduler state. */
enum knowledge {
	STATE_NEVER_SENT,
	STATE_CURRENT,
	STATE_LOST,
};

/* Where the last switch that a hook saw left the thread. */
enum position {
	NOT_SEEN,
	ON_CPU,
	QUEUED,
	ASLEEP,
};

enum release {
	RELEASED_NOBODY,
	RELEASED_SHORT_WAIT,
	RELEASED_LONG_WAIT,
};

struct syscall_slot {
	__u64 unsent; /* a serial number, which whoever sends the counters swaps for 0 */
	__u32 number;
	__u32 epoch;
	__u64 file;
	struct syscall_counters counters;
};

/* See cpu_waits.h. */
struct cpu_wait {
	__u64 leg_start; /* 0 if the thread is not known to be waiting for a CPU */
	const struct cfs_rq *queue;
	__u64 throttled_before; /* the queue's total, as the leg began */
	__u64 throttled;
	__u64 longest_leg; /* the one that `behind` and `cpu` are of; 0 if none was long */
	__u64 behind;
	__u32 cpu;
};

struct memory_stall {
	__u64 start; /* 0 outside one */
	__u64 last_end;
	__u8 kind; /* of this one, or the last */
	bool is_sleep;
};

/* Task storage of 8 KB or more cannot be created on Linux 7.3. */
struct thread {
	__u64 key;
	__u64 process;
	__u64 since; /* 0 means the start of the recording */
	__u64 creator;
	__u64 affinity; /* a hash of the mask last sent */
	struct rank rank;
	__u32 pid;
	__u8 origin;
	__u8 introduced;
	__u8 knowledge;

	/* The current syscall, or the last. */
	__u64 call_start;
	__u64 call_object;
	__u64 reported_call_start; /* of the last call that a sweep reported as open */
	__u64 longest_wait;        /* the one that wait_frames is of; 0 if none */
	__u32 call_number;
	__u8 call_class;
	__u8 call_phase;
	__u8 call_slept;
	__u8 call_released;

	/* Waits. */
	__u64 left; /* its CPU; 0 if not yet */
	__u64 arrived;
	__u64 timed_out; /* when its last futex wait did */
	__u64 blocked_lately;
	__u8 left_blocked;
	struct cpu_wait cpu_wait;
	struct memory_stall stall;

	/* The kernel's accounting, as of the last switch out. */
	__u8 position;
	__u8 woken;
	__u64 runtime;
	__u64 run_delay;
	__u64 arrivals;

	/* Stacks. */
	__u32 wait_frames_size;
	__u64 stack_top; /* 0 if the thread was not seen to get its stack */
	__u64 next_stack_turn;
	__u64 snapshot_start;
	__u64 python_state; /* where its PyThreadState was last time */
	__u64 wait_frames[KERNEL_FRAMES];

	/* Counters. */
	__u64 last_serial;
	__u8 counting; /* the thread is writing to a slot */
	__u8 slots_used;
	__u8 slot_hint[SYSCALL_INDEX_SIZE]; /* by call and file: a slot's index plus 1 */
	struct syscall_slot slots[SYSCALL_SLOTS];
};

_Static_assert(sizeof(struct thread) <= 7900, "too large for task storage");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct thread);
} threads SEC(".maps");

/* The pids that are traced along with their descendants. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1); /* the recorder sets it */
	__type(key, __u32);
	__type(value, __u8);
} targets SEC(".maps");

static __always_inline struct thread *find_thread(struct task_struct *task)
{
	/* Spares the tasks that nobody traces a call. */
	return task->bpf_storage ? bpf_task_storage_get(&threads, task, 0, 0) : NULL;
}

static __always_inline __u64 task_key(const struct task_struct *task)
{
	return BPF_CORE_READ(task, start_time) << PID_BITS | (__u32)BPF_CORE_READ(task, pid);
}

static __always_inline const struct upid *upid_at(const struct pid *pid, __u32 level)
{
	return (const void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

/* The task's id in the recorder's PID namespace, or 0 if it has none. */
static __noinline __u32 visible_id(const struct task_struct *task)
{
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const __u32 level = control.recorder_pid_level;
	const struct upid *upid = upid_at(pid, level);

	if (!pid || BPF_CORE_READ(pid, level) < level ||
	    (__u64)BPF_CORE_READ(upid, ns) != control.recorder_pid_namespace)
		return 0;
	return BPF_CORE_READ(upid, nr);
}

static __always_inline __u32 visible_pid(const struct task_struct *task)
{
	return visible_id(BPF_CORE_READ(task, group_leader));
}

static __always_inline __u32 own_id(const struct task_struct *task)
{
	const struct pid *pid = BPF_CORE_READ(task, thread_pid);
	const struct upid *upid = upid_at(pid, BPF_CORE_READ(pid, level));

	return BPF_CORE_READ(upid, nr);
}

static __always_inline bool is_selected(const struct task_struct *task)
{
	if ((__u32)task->tgid == control.recorder_tgid)
		return false;
	if (settings.all_tasks)
		return visible_id(task);
	if (settings.cgroup_fd)
		return is_in_cgroup(task) && visible_id(task);
	for (int i = 0; i < MAX_ANCESTORS; i++) {
		const __u32 pid = visible_pid(task);

		/* The recorder's child is the job, which is selected only as a target itself. */
		if (!pid || (__u32)BPF_CORE_READ(task, tgid) == control.recorder_tgid)
			break;
		if (bpf_map_lookup_elem(&targets, &pid))
			return true;
		task = BPF_CORE_READ(task, real_parent);
	}
	return false;
}

/* Allocates, so never call it under a scheduler lock. `origin` holds only while recording. */
static __always_inline struct thread *adopt(struct task_struct *task, enum event_origin origin)
{
	struct thread *thread =
		bpf_task_storage_get(&threads, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	/* Of two tracers that give a task its first storage at once, one fails. */
	if (!thread)
		thread = bpf_task_storage_get(&threads, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!thread) {
		count_loss(LOSS_ADOPTION, 1);
		return NULL;
	}
	thread->process = task_key(BPF_CORE_READ(task, group_leader));
	thread->pid = visible_pid(task);
	thread->key = task_key(task);
	thread->origin = EVENT_ORIGIN_EXISTING;
	if (control.recording) {
		thread->origin = origin;
		thread->since = bpf_ktime_get_ns();
		thread->knowledge = origin == EVENT_ORIGIN_FOUND_LATE ? STATE_LOST : STATE_CURRENT;
	}
	if (thread->origin == EVENT_ORIGIN_FORKED)
		thread->position = QUEUED;
	if (task->flags & (PF_KTHREAD | PF_IO_WORKER))
		thread->call_phase = CALL_OUTSIDE;
	else if (thread->origin == EVENT_ORIGIN_FORKED)
		thread->call_phase = CALL_NEWBORN;
	return thread;
}

/* NULL if it is traced already, or is not to be. */
static __always_inline struct thread *adopt_if_selected(struct task_struct *task)
{
	if (find_thread(task) || (task->flags & PF_EXITING) || !is_selected(task))
		return NULL;
	return adopt(task, EVENT_ORIGIN_FOUND_LATE);
}

static __always_inline __u64 traced_since(const struct thread *thread)
{
	return thread->since ? thread->since : control.start;
}

static __always_inline void describe(struct lifecycle_event *event, enum event_kind kind,
				     const struct task_struct *task, __u64 key)
{
	const struct task_struct *leader = BPF_CORE_READ(task, group_leader);

	*event = (struct lifecycle_event){
		.kind = kind,
		.is_kernel = !!(BPF_CORE_READ(task, flags) & PF_KTHREAD),
		.cpu = bpf_get_smp_processor_id(),
		.time = bpf_ktime_get_ns(),
		.thread = key,
		.process = task_key(leader),
		.pid = visible_id(leader),
		.tid = visible_id(task),
		.ppid = visible_pid(BPF_CORE_READ(task, real_parent)),
		.own_tid = own_id(task),
	};
	BPF_CORE_READ_STR_INTO(&event->comm, task, comm);
	BPF_CORE_READ_STR_INTO(&event->process_comm, leader, comm);
}

static __always_inline struct process_notice process_notice(enum notice_kind kind,
							    const struct thread *thread)
{
	return (struct process_notice){ .kind = kind,
					.pid = thread->pid,
					.time = bpf_ktime_get_ns(),
					.process = thread->process };
}

static __always_inline void notify(enum notice_kind kind, const struct thread *thread, __u64 parent)
{
	if (!settings.details)
		return;

	const struct outgoing out = reserve_notice(sizeof(struct process_notice));
	struct process_notice *notice = out.event;

	if (!notice)
		return;
	*notice = process_notice(kind, thread);
	notice->parent = parent;
	submit(out);
}

/* If the rings are full, a later sweep tries again. */
static __always_inline void introduce(const struct task_struct *task, struct thread *thread)
{
	if (thread->introduced || !thread->key)
		return;

	const struct outgoing out = reserve_vital(sizeof(struct lifecycle_event));
	struct lifecycle_event *event = out.event;

	if (!event) {
		thread->knowledge = STATE_LOST;
		return;
	}
	describe(event, EVENT_THREAD, task, thread->key);
	event->origin = thread->origin;
	event->time = traced_since(thread);
	event->creator = thread->creator;
	/* Without states, only a time before the start can say that it is older. */
	if (!traces(SOURCE_SCHED)) {
		event->origin = EVENT_ORIGIN_SEEN;
		event->time -= !thread->since;
	}
	submit(out);
	thread->introduced = true;
	if (traces(SOURCE_SCHED))
		check_affinity(task, thread->key, &thread->affinity, traced_since(thread));
	if (thread->key != thread->process)
		return;
	send_rank(&thread->rank, thread->process, traced_since(thread));
	if (!thread->rank.looked_up && thread->origin >= EVENT_ORIGIN_EXISTING)
		control.snapshot_wanted = true;
	if (thread->origin >= EVENT_ORIGIN_EXISTING && task->mm)
		notify(NOTICE_FOUND, thread, 0);
}

/* For a task that is off its CPU, or leaving it of its own accord. */
static __always_inline enum event_state waiting_state(const struct task_struct *task)
{
	const unsigned int state = task->__state;

	if (!state || (state & (TASK_WAKING | TASK_NEW)))
		return EVENT_STATE_RUNNABLE;
	if (state & TASK_DEAD)
		return EVENT_STATE_DEAD;
	if (state & (TASK_STOPPED | TASK_TRACED | TASK_FROZEN))
		return EVENT_STATE_STOPPED;
	if (state & (TASK_INTERRUPTIBLE | TASK_NOLOAD | TASK_PARKED))
		return EVENT_STATE_SLEEPING;
	return EVENT_STATE_BLOCKED;
}

/* For an event that is sure to be sent. */
static __always_inline enum event_coverage take_coverage(struct thread *thread)
{
	if (!thread)
		return EVENT_COVERAGE_NONE;

	const __u8 knowledge = thread->knowledge;

	if (knowledge != STATE_CURRENT)
		thread->knowledge = STATE_CURRENT;
	return knowledge == STATE_LOST ? EVENT_COVERAGE_AFTER_GAP : EVENT_COVERAGE_FULL;
}

#endif
