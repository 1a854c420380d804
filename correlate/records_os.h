/* The neutral records of threads, syscalls and files. records.h has the rules. */
#ifndef CORRELATE_RECORDS_OS_H
#define CORRELATE_RECORDS_OS_H

#include <stdbool.h>
#include <stdint.h>

#include "correlate/histogram.h"

/* Threads */

enum thread_state {
	STATE_UNKNOWN = 0,
	STATE_RUNNING = 1,
	STATE_RUNNABLE = 2,
	STATE_SLEEPING = 3,
	STATE_BLOCKED = 4,
	STATE_STOPPED = 5,
	STATE_DEAD = 6,
};

static inline bool state_is_waiting(uint64_t state)
{
	return state == STATE_SLEEPING || state == STATE_BLOCKED || state == STATE_STOPPED;
}

enum thread_origin {
	ORIGIN_BYSTANDER = 0,  /* not traced: it only woke or displaced a traced thread */
	ORIGIN_FORKED = 1,     /* created at this time, and runnable */
	ORIGIN_LAUNCHED = 2,   /* the job, running its first instruction on `cpu` */
	ORIGIN_EXISTING = 3,   /* older than the recording; its first record tells its state */
	ORIGIN_FOUND_LATE = 4, /* in an unknown state from this time to its first record */
	ORIGIN_SEEN = 5, /* created at about this time, and it will have no scheduler records */
};

/* Introduces a thread. It may follow the thread's first records, and may be repeated. */
struct record_thread {
	uint64_t time;
	uint64_t thread;
	uint64_t process;
	uint64_t origin;
	uint64_t pid; /* as the recorder sees it; 0 outside its PID namespace */
	uint64_t tid;
	uint64_t ppid;
	uint64_t own_tid; /* as the thread sees it */
	uint64_t cpu;
	const char *comm;
	const char *process_comm;
	uint64_t creator; /* the thread that forked or cloned it */
	uint64_t is_kernel;
};

struct record_rename {
	uint64_t time;
	uint64_t thread;
	const char *comm;
};

/* The ids are those after the exec: a thread that is not the leader takes the leader's. */
struct record_exec {
	uint64_t time;
	uint64_t thread;
	uint64_t tid;
	uint64_t own_tid;
	const char *comm;
};

/* The thread began to exit. It lives on until a switch leaves it dead. */
struct record_exit {
	uint64_t time;
	uint64_t thread;
	uint64_t ends_process;
	uint64_t status; /* of the process, as a shell gives it */
	uint64_t coverage;
};

/* Of several for one process, the latest holds. */
struct record_rank {
	uint64_t time;
	uint64_t process;
	uint64_t rank;
};

/* How much a scheduler record tells about one of its threads. */
enum coverage {
	COVERAGE_NONE = 0, /* idle or a bystander */
	COVERAGE_FULL = 1,
	COVERAGE_AFTER_GAP = 2, /* records of this thread were lost since its previous one */
};

struct record_switch {
	uint64_t time;
	uint64_t cpu;
	uint64_t prev;
	uint64_t prev_coverage;
	uint64_t prev_state;
	uint64_t next;
	uint64_t next_coverage;
};

enum wake_source {
	WAKE_UNKNOWN = 0,
	WAKE_TASK = 1,
	WAKE_SOFTIRQ = 2,
	WAKE_HARDIRQ = 3,
};

struct record_wake {
	uint64_t time;
	uint64_t thread;
	uint64_t coverage;
	uint64_t from_state;
	uint64_t waker;
	uint64_t source;
};

/* A state that was looked up, for a thread that has had no scheduler record or has lost some. */
struct record_state {
	uint64_t time;
	uint64_t thread;
	uint64_t coverage;
	uint64_t state;
	uint64_t cpu;
};

/* Precedes the switch that ends a long wait for a CPU. A short one was behind its `prev`. */
struct record_cpu_wait {
	uint64_t time;
	uint64_t thread;
	uint64_t cpu;
	uint64_t behind;    /* who held that CPU longest; 0 if it was idle */
	uint64_t throttled; /* the part of the wait that a cgroup's quota imposed */
};

struct record_affinity {
	uint64_t time;
	uint64_t thread;
	uint64_t cpu_count;
	const char *cpus; /* such as "0-3,8" */
};

enum stall_kind {
	STALL_RECLAIM = 0,
	STALL_LIMIT = 1, /* reclaim or a penalty at a cgroup's limit */
	STALL_COMPACTION = 2,
	STALL_OTHER = 3,
};

/* A long stall is also sent while it lasts. Of those with one start, the longest holds. */
struct record_memory_stall {
	uint64_t start;
	uint64_t duration;
	uint64_t thread;
	uint64_t kind;
};

/* Syscalls. A call is in a record of its own or in totals, never in both. */

enum syscall_flag {
	SYSCALL_OPEN_AT_END = 1,   /* in progress so far; a later record may finish it */
	SYSCALL_OPEN_AT_START = 2, /* entered before `start` */
	SYSCALL_FAILED = 4,
	SYSCALL_NO_RESULT = 8, /* never returns, or is about to be restarted */
	SYSCALL_READS = 16,    /* a positive result is bytes read */
	SYSCALL_WRITES = 32,
};

struct record_syscall {
	uint64_t start;
	uint64_t duration;
	uint64_t thread;
	const char *name;
	int64_t result;
	uint64_t flags;
	uint64_t file;  /* the key of what it worked on, or opened */
	uint64_t futex; /* the address that it waited on */
};

struct record_syscall_totals {
	uint64_t start; /* of the first call */
	uint64_t end;   /* of the last */
	uint64_t thread;
	const char *name;
	uint64_t count;
	uint64_t errors;
	uint64_t total;
	uint64_t min;
	uint64_t max;
	double sum_squares;
	const struct histogram *histogram;
	uint64_t file;
	uint64_t read_bytes;
	uint64_t written_bytes;
};

/* Files. A definition may follow its first use. It may be repeated, and then the last one holds. */

struct record_file {
	uint64_t file;
	const char *path; /* or the like of "pipe:[1234]" or "tcp:127.0.0.1:80" */
};

struct record_major_fault {
	uint64_t time; /* when it ended */
	uint64_t thread;
	uint64_t waited;
	uint64_t file; /* 0 for memory that no file backs */
};

#endif
