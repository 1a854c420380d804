/*
 * All that the BPF programs and the recorder share: settings, the control block and the events.
 * Both sides are built together, and none of this reaches the disk.
 *
 * A thread or process is named by a key made of its start time and its root-namespace id, so a
 * reused pid is a new key. Pids in events are those of the recorder's PID namespace.
 */
#ifndef BPF_EVENTS_H
#define BPF_EVENTS_H

#include <linux/types.h>

#define COMM_SIZE       16
#define SYSCALL_BUCKETS 64
/* Added to a syscall number that belongs to the 32-bit table. */
#define SYSCALL_COMPAT 0x80000000U

/* Fixed before loading, so that the verifier drops the branches not taken. */
struct capture_settings {
	__u64 min_duration;
	__u64 wake_mark;                   /* bytes in a ring at which the recorder is woken */
	__s64 preempt_count_from_runqueue; /* the distance between two per-CPU variables */
	__u32 hardirq_mask;                /* in the preempt count; 0 if that cannot be read */
	__u8 all_tasks;
	__u8 lookup_fails_in_interrupts;
};

enum sweep_mode {
	SWEEP_IDENTIFY, /* learn who the recorder is */
	SWEEP_ADOPT,    /* start following the selected tasks */
	SWEEP_COLLECT,  /* send what idle threads have not */
};

/* Mapped by the recorder. Hot paths only read it. */
struct capture_control {
	__u32 recording;
	__u32 epoch; /* syscall counters of an earlier epoch no longer change */
	__u64 start;
	__u32 sweep_mode;
	__u32 sweep_incomplete;  /* set if a thread could not be collected this time */
	__u64 open_calls_before; /* a sweep reports the calls in progress that began earlier */
	__u64 recorder_pid_namespace;
	__u32 recorder_pid_level;
	__u32 recorder_tgid;
	__u32 job_pid;
	__u64 job_got_term; /* when it was last sent SIGTERM */
	__u64 job_got_hup;
};

enum loss_counter {
	LOSS_SCHEDULER,      /* switches and wake-ups */
	LOSS_SYSCALL_ROWS,   /* still in the totals */
	LOSS_SYSCALL_COUNTS, /* not even there */
	LOSS_LIFECYCLE,
	LOSS_ADOPTION, /* no memory to follow a thread */
	LOSS_COUNTERS,
};

enum event_kind {
	EVENT_THREAD,
	EVENT_RENAME,
	EVENT_EXEC,
	EVENT_EXIT,
	EVENT_SWITCH,
	EVENT_WAKE,
	EVENT_STATE,
	EVENT_SYSCALL,
	EVENT_SYSCALL_TOTALS,
	EVENT_KINDS,
};

/* The next five enums mean what their namesakes in the neutral records do. */

enum event_state {
	EVENT_STATE_UNKNOWN,
	EVENT_STATE_RUNNING,
	EVENT_STATE_RUNNABLE,
	EVENT_STATE_SLEEPING,
	EVENT_STATE_BLOCKED,
	EVENT_STATE_STOPPED,
	EVENT_STATE_DEAD,
};

enum event_origin {
	EVENT_ORIGIN_BYSTANDER,
	EVENT_ORIGIN_FORKED,
	EVENT_ORIGIN_LAUNCHED,
	EVENT_ORIGIN_EXISTING,
	EVENT_ORIGIN_FOUND_LATE,
};

enum event_coverage {
	EVENT_COVERAGE_NONE,
	EVENT_COVERAGE_FULL,
	EVENT_COVERAGE_AFTER_GAP,
};

enum event_wake_source {
	EVENT_WAKE_UNKNOWN,
	EVENT_WAKE_TASK,
	EVENT_WAKE_SOFTIRQ,
	EVENT_WAKE_HARDIRQ,
};

enum event_syscall_flag {
	EVENT_SYSCALL_OPEN_AT_END = 1,
	EVENT_SYSCALL_OPEN_AT_START = 2,
	EVENT_SYSCALL_FAILED = 4,
	EVENT_SYSCALL_NO_RESULT = 8,
};

/* Every event starts with its kind, in one byte. */

/* EVENT_THREAD, EVENT_RENAME, EVENT_EXEC and EVENT_EXIT. */
struct lifecycle_event {
	__u8 kind;
	union {
		__u8 origin;
		__u8 coverage; /* of an exit */
	};
	__u8 ends_process;
	__u8 exit_status;
	__u32 cpu;
	__u64 time;
	__u64 thread;
	__u64 process;
	__u32 pid;
	__u32 tid;
	__u32 ppid;
	__u32 own_tid;
	char comm[COMM_SIZE];
	char process_comm[COMM_SIZE];
};

struct switch_event {
	__u8 kind;
	__u8 prev_coverage;
	__u8 next_coverage;
	__u8 prev_state;
	__u32 cpu;
	__u64 time;
	__u64 prev;
	__u64 next;
};

struct wake_event {
	__u8 kind;
	__u8 coverage;
	__u8 from_state;
	__u8 source;
	__u64 time;
	__u64 thread;
	__u64 waker;
};

struct state_event {
	__u8 kind;
	__u8 coverage;
	__u8 state;
	__u32 cpu;
	__u64 time;
	__u64 thread;
};

struct syscall_event {
	__u8 kind;
	__u8 flags;
	__u32 number;
	__u64 thread;
	__u64 start;
	__u64 duration;
	__s64 result;
};

struct syscall_counters {
	__u64 start;
	__u64 end;
	__u64 count;
	__u64 errors;
	__u64 total;
	__u64 min;
	__u64 max;
	__u64 squares_low;
	__u64 squares_high;
	__u32 buckets[SYSCALL_BUCKETS];
};

struct syscall_totals_event {
	__u8 kind;
	__u32 number;
	__u64 thread;
	struct syscall_counters counters;
};

#endif
