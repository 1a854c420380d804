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

#include "bpf/python_events.h"
#include "bpf/stack_events.h"

#define COMM_SIZE       16
#define SYSCALL_BUCKETS 64
/* Added to a syscall number that belongs to the 32-bit table. */
#define SYSCALL_COMPAT 0x80000000U

#define SEEN_SIZE       (1 << 16)
#define SYSCALL_CLASSES 512
#define CPU_MASK_WORDS  64

/* What a syscall's arguments and result are. */
enum syscall_class {
	CLASS_OTHER,
	CLASS_DESCRIPTOR, /* the first argument is one */
	CLASS_READ,       /* and the result is a number of bytes */
	CLASS_WRITE,
	CLASS_CONNECT,  /* and it gives the socket a name */
	CLASS_SENDFILE, /* a read from the second argument */
	CLASS_OPEN,
	CLASS_FUTEX,
	CLASS_FUTEX_WAKE,
	CLASS_FUTEX_WAIT,
	CLASS_FUTEX_WAITV,
	CLASS_MMAP,
	CLASS_MPROTECT,
	CLASS_EXEC,
	CLASS_GETTID, /* which takes no arguments, and so can carry a CUDA_STACK_MARKER */
};

/* The injection asks for a CUDA call's stack with gettid(CUDA_STACK_MARKER, correlation id). */
#define CUDA_STACK_MARKER 0x6774726163655f73

static inline _Bool is_futex_class(enum syscall_class class)
{
	return class >= CLASS_FUTEX && class <= CLASS_FUTEX_WAITV;
}

/* The number of no helper. The recorder turns such calls into those of bpf_rdonly_cast(). */
#define CAST_PLACEHOLDER 0x63617374

/* What --trace chooses from. */
enum event_source {
	SOURCE_SCHED = 1 << 0,
	SOURCE_SYSCALLS = 1 << 1,
	SOURCE_STACKS = 1 << 2, /* of waits and calls; a sample always has its own */
	SOURCE_SAMPLES = 1 << 3,
	SOURCE_FAULTS = 1 << 4,
	SOURCE_MEMORY = 1 << 5,
	SOURCE_CUDA = 1 << 6,
	SOURCES_ALL = (1 << 7) - 1,
};

/* Fixed before loading, so that the verifier drops the branches not taken. */
struct capture_settings {
	__u64 min_duration;
	__u64 wake_mark; /* bytes in a ring at which the recorder is woken */
	__u64 stack_wake_mark;
	__u64 page_size;
	__s64 preempt_count_from_runqueue; /* the distance between two per-CPU variables */
	__s64 softnet_from_runqueue;       /* likewise; 0 if it is not known */
	__u64 online_cpus[CPU_MASK_WORDS];
	__u32 cpu_mask_words;
	__u32 hardirq_mask; /* in the preempt count; 0 if that cannot be read */
	__u32 sources;
	__u32 cgroup_fd; /* the recorder's; 0 unless tasks are selected by cgroup */
	__u32 file_type; /* ids in the kernel's BTF; 0 unless it has bpf_rdonly_cast() */
	__u32 list_type;
	__u8 all_tasks;
	__u8 lookup_fails_in_interrupts;
	__u8 details; /* stacks, paths and futexes, which need Linux 5.18 */
	__u8 has_memory_cgroups;
	__u8 has_compaction;
	__u8 syscall_classes[SYSCALL_CLASSES];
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
	__u32 snapshot_wanted;   /* set if a sweep found a wait whose stack nobody has taken */
	__u64 open_calls_before; /* a sweep reports the calls in progress that began earlier */
	__u64 recorder_pid_namespace;
	__u64 cgroup_node;
	__u64 cgroup_root;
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
	LOSS_ADOPTION, /* no storage to follow a thread */
	LOSS_FAULTS,
	LOSS_MEMORY_STALLS,
	LOSS_STACKS,
	LOSS_NOTICES,
	LOSS_INFERRED, /* never reported by the kernel, but made good */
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
	EVENT_FILE,
	EVENT_MAJOR_FAULT,
	EVENT_CPU_WAIT,
	EVENT_AFFINITY,
	EVENT_MEMORY_STALL,
	EVENT_RANK,
	EVENT_KINDS,
};

/* The next six enums mean what their namesakes in the neutral records do. */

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
	EVENT_ORIGIN_SEEN,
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

enum event_stall {
	EVENT_STALL_RECLAIM,
	EVENT_STALL_LIMIT,
	EVENT_STALL_COMPACTION,
	EVENT_STALL_OTHER,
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
	union {
		__u8 is_kernel;
		__u8 ends_process; /* of an exit */
	};
	__u8 exit_status;
	__u32 cpu;
	__u64 time;
	__u64 thread;
	__u64 process;
	__u64 creator;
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

struct cpu_wait_event {
	__u8 kind;
	__u32 cpu;
	__u64 time;
	__u64 thread;
	__u64 behind;
	__u64 throttled;
};

struct affinity_event {
	__u8 kind;
	__u32 words;
	__u64 time;
	__u64 thread;
	__u64 mask[];
};

struct stall_event {
	__u8 kind;
	__u8 stall;
	__u64 thread;
	__u64 start;
	__u64 duration;
};

struct rank_event {
	__u8 kind;
	__u32 rank;
	__u64 time;
	__u64 process;
};

struct syscall_event {
	__u8 kind;
	__u8 flags;
	__u32 number;
	__u64 thread;
	__u64 start;
	__u64 duration;
	__s64 result;
	__u64 object; /* by the call's class: a file's key, or the futex waited for */
};

struct syscall_counters {
	__u64 start;
	__u64 end;
	__u64 count;
	__u64 errors;
	__u64 total;
	__u64 min;
	__u64 max;
	__u64 results; /* the sum of those that are no error */
	__u64 squares_low;
	__u64 squares_high;
	__u32 buckets[SYSCALL_BUCKETS];
};

struct syscall_totals_event {
	__u8 kind;
	__u32 number;
	__u64 thread;
	__u64 file;
	struct syscall_counters counters;
};

struct socket_peer {
	__u16 family;
	__u16 type;
	__be16 port;
	__u16 own_port;
	__u32 address_size;
	__u8 address[112]; /* an IP address, or a struct sockaddr_un */
};

struct file_event {
	__u8 kind;
	__u32 filesystem; /* its magic number */
	__u64 file;
	__u64 inode;
	union {
		struct reversed_path path;
		struct socket_peer peer;
	};
};

struct fault_event {
	__u8 kind;
	__u64 time;
	__u64 thread;
	__u64 waited;
	__u64 file;
};

#endif
