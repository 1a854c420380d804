/*
 * Neutral records: what a recorder or an importer tells the correlator, free of kernel, CUPTI and
 * foreign file layouts. The spool stores them and the timeline writer consumes them.
 *
 * Times are ns on the kernel's monotonic clock, except where a field says "GPU clock". Threads and
 * processes are named by keys, which are never reused within a recording; key 0 is nobody. Strings
 * are NUL-terminated bytes, not always UTF-8, may be NULL, and are borrowed for the call only.
 *
 * Every value and the order of fields are on disk: enums and structs only grow, at the end, and a
 * new field must mean "unknown" when it is zero. record_layout.c lists the fields.
 */
#ifndef CORRELATE_RECORDS_H
#define CORRELATE_RECORDS_H

#include <stdint.h>

#include "correlate/histogram.h"

/* Longer strings are cut when they are stored. */
#define RECORD_STRING_MAX 16383

enum record_kind {
	RECORD_START = 1,
	RECORD_STOP = 2,
	RECORD_WATERMARK = 3,
	RECORD_META = 4,
	RECORD_DIAGNOSTIC = 5,
	RECORD_THREAD = 6,
	RECORD_RENAME = 7,
	RECORD_EXEC = 8,
	RECORD_EXIT = 9,
	RECORD_SWITCH = 10,
	RECORD_WAKE = 11,
	RECORD_STATE = 12,
	RECORD_SYSCALL = 13,
	RECORD_SYSCALL_TOTALS = 14,
	RECORD_GPU_CLIENT = 15,
	RECORD_GPU_CLIENT_END = 16,
	RECORD_GPU_CLOCK = 17,
	RECORD_GPU_FLUSHED = 18,
	RECORD_GPU_DEVICE = 19,
	RECORD_CUDA_CALL = 20,
	RECORD_GPU_OP = 21,
	RECORD_NVTX_PUSH = 22,
	RECORD_NVTX_POP = 23,
	RECORD_FILE = 24,
	RECORD_MAJOR_FAULT = 25,
	RECORD_FRAME = 26,
	RECORD_STACK = 27,
	RECORD_SAMPLE = 28,
	RECORD_WAIT_STACK = 29,
	RECORD_LABEL = 30,
	RECORD_GPU_STREAM = 31,
	RECORD_GPU_SYNC = 32,
	RECORD_GPU_OVERHEAD = 33,
	RECORD_GPU_ALLOCATION = 34,
	RECORD_NVTX_MARK = 35,
	RECORD_NVTX_START = 36,
	RECORD_NVTX_END = 37,
	RECORD_NVTX_THREAD_NAME = 38,
	RECORD_CUDA_STACK = 39,
	RECORD_GPU_CONTEXT = 40,
	RECORD_CUDA_DRIVER = 41,
	RECORD_KIND_LIMIT,
};

/* The recording */

/* Comes first. Its time is the timeline's zero. */
struct record_start {
	uint64_t time;
	uint64_t wall_time; /* ns since 1970 at the same instant */
};

enum stop_reason {
	STOP_JOB_EXITED = 1,
	STOP_DURATION = 2,
	STOP_SIGNAL = 3,
	STOP_TARGETS_EXITED = 4,
	STOP_ERROR = 5,
	STOP_RANGE_ENDED = 6,
};

/* Comes last. A recording without it was cut short, or is still going on. */
struct record_stop {
	uint64_t time;
	uint64_t reason;
};

/* Every scheduler record up to this time has been sent. Between watermarks, order is free. */
struct record_watermark {
	uint64_t time;
};

struct record_meta {
	const char *key;
	const char *text; /* NULL if the value is the number */
	int64_t number;
};

enum severity {
	SEVERITY_INFO = 0,
	SEVERITY_WARNING = 1,
	SEVERITY_ERROR = 2,
};

/* Reports add up the counts of equal messages, so a message holds no count of its own. */
struct record_diagnostic {
	uint64_t severity;
	const char *code;
	const char *message; /* one line: the cause, then the remedy */
	uint64_t client;     /* the GPU client that it concerns, or 0 */
	uint64_t start;      /* 0 if it concerns no particular time */
	uint64_t end;
	uint64_t count; /* 0 if there is nothing to count */
};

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

enum thread_origin {
	ORIGIN_BYSTANDER = 0,  /* not traced: it only woke or displaced a traced thread */
	ORIGIN_FORKED = 1,     /* created at this time, and runnable */
	ORIGIN_LAUNCHED = 2,   /* the job, running its first instruction on `cpu` */
	ORIGIN_EXISTING = 3,   /* older than the recording; its first record tells its state */
	ORIGIN_FOUND_LATE = 4, /* in an unknown state from this time to its first record */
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

/* Stacks. Their keys, and those of frames, are hashes of the content. */

#define RECORD_KEYS_MAX 1024

enum frame_kind {
	FRAME_NATIVE = 0,
	FRAME_KERNEL = 1,
	FRAME_PYTHON = 2,
	FRAME_TRUNCATED = 3, /* stands for frames that are missing */
};

struct record_frame {
	uint64_t frame;
	uint64_t kind;
	const char *function;
	const char *module;
	const char *file;
	uint64_t line;
	uint64_t address; /* in the module, for a function with no name */
	uint64_t inlined;
};

struct key_list {
	uint64_t count;
	uint64_t keys[RECORD_KEYS_MAX];
};

struct record_stack {
	uint64_t stack;
	const struct key_list *frames; /* innermost first */
};

struct record_sample {
	uint64_t time;
	uint64_t thread;
	uint64_t cpu;
	uint64_t stack;
};

/*
 * The stack of a syscall, with the times of its record, or of a wait outside one, with the time at
 * which the thread left its CPU and no duration.
 */
struct record_wait_stack {
	uint64_t start;
	uint64_t duration;
	uint64_t thread;
	uint64_t stack;
	const char *function; /* that the program called */
	uint64_t in_progress; /* taken from outside; one taken when the call returns replaces it */
};

/* What a thread is for, when its name does not say. A name given through NVTX comes first. */
struct record_label {
	uint64_t thread;
	const char *label;
};

/*
 * GPU. A client is one process image that loaded the injection; its number is above 0 and never
 * reused. Thread, device, context, stream and correlation ids are the client's own.
 */

/* Comes before the client's other records. */
struct record_gpu_client {
	uint64_t time; /* any instant at which the process was alive */
	uint64_t client;
	uint64_t pid; /* as the recorder sees it */
	const char *comm;
};

struct record_gpu_client_end {
	uint64_t time;
	uint64_t client;
	uint64_t complete; /* CUPTI was flushed for the last time, or was never in use */
};

/*
 * One reading of the GPU clock, bracketed by two of the monotonic clock. A batch of calls and
 * operations follows a reading taken after all of them had ended. A client that sends no reading
 * gives its times on the monotonic clock.
 */
struct record_gpu_clock {
	uint64_t before;
	uint64_t after;
	uint64_t client;
	uint64_t gpu_time;
	uint64_t batch_opened; /* no call in the batch that follows ended earlier; 0 if unknown */
};

/* All that had finished by this time has been sent. */
struct record_gpu_flushed {
	uint64_t time;
	uint64_t client;
};

struct record_gpu_device {
	uint64_t client;
	uint64_t device;
	const char *uuid; /* "GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx" */
	const char *name;
	uint64_t memory; /* bytes */
	uint64_t multiprocessors;
	uint64_t compute_major;
	uint64_t compute_minor;
};

struct record_gpu_context {
	uint64_t client;
	uint64_t context;
	uint64_t device;
};

struct record_gpu_stream {
	uint64_t client;
	uint64_t context;
	uint64_t stream;
	int64_t priority;
	const char *kind; /* "default", "non-blocking" or "null" */
};

enum cuda_api {
	CUDA_API_RUNTIME = 0,
	CUDA_API_DRIVER = 1,
};

struct record_cuda_call {
	uint64_t start; /* GPU clock, as CUPTI gave it: the correlator counts the bad ones */
	uint64_t end;
	uint64_t client;
	uint64_t own_tid;
	uint64_t correlation;
	uint64_t api;
	const char *name; /* without CUPTI's version suffix, such as _v7000 */
	uint64_t result;
};

enum gpu_op_kind {
	GPU_OP_KERNEL = 0,
	GPU_OP_MEMCPY = 1,
	GPU_OP_MEMSET = 2,
	GPU_OP_GRAPH = 3,
};

enum gpu_memory_kind {
	GPU_MEMORY_UNKNOWN = 0,
	GPU_MEMORY_PAGEABLE = 1,
	GPU_MEMORY_PINNED = 2,
	GPU_MEMORY_DEVICE = 3,
	GPU_MEMORY_ARRAY = 4,
	GPU_MEMORY_MANAGED = 5,
	GPU_MEMORY_DEVICE_STATIC = 6,
	GPU_MEMORY_MANAGED_STATIC = 7,
};

struct record_gpu_op {
	uint64_t start; /* GPU clock, as for calls */
	uint64_t end;
	uint64_t client;
	uint64_t kind;
	uint64_t device;
	uint64_t context;
	uint64_t stream;
	uint64_t correlation; /* 0 if unknown */
	const char
		*name; /* a kernel's may be mangled; "memcpy Host-to-Device"; "memset"; "graph" */
	uint64_t bytes;
	uint64_t source_memory;      /* of a copy */
	uint64_t destination_memory; /* of a copy or a memset */
	uint64_t graph;              /* 0 outside a graph */
	uint64_t graph_node;
	/* Of a kernel. A grid of 0 means that none of these is known. */
	uint64_t grid[3];
	uint64_t block[3];
	uint64_t registers;     /* for each thread */
	uint64_t static_shared; /* bytes for each block */
	uint64_t dynamic_shared;
};

enum gpu_sync_kind {
	GPU_SYNC_UNKNOWN = 0,
	GPU_SYNC_EVENT = 1,
	GPU_SYNC_STREAM_WAITS_FOR_EVENT = 2,
	GPU_SYNC_STREAM = 3,
	GPU_SYNC_CONTEXT = 4,
};

#define GPU_NO_ID UINT32_MAX

struct record_gpu_sync {
	uint64_t start; /* GPU clock */
	uint64_t end;
	uint64_t client;
	uint64_t kind;
	uint64_t context;
	uint64_t stream; /* or GPU_NO_ID */
	uint64_t event;  /* or GPU_NO_ID */
	uint64_t correlation;
};

/* Time that CUPTI or the driver spent on its own account. */
struct record_gpu_overhead {
	uint64_t start; /* GPU clock */
	uint64_t end;
	uint64_t client;
	uint64_t own_tid; /* 0 if it was not one thread's */
	const char *name;
};

struct record_gpu_allocation {
	uint64_t time; /* GPU clock */
	uint64_t client;
	uint64_t is_release;
	uint64_t memory;
	uint64_t device; /* or GPU_NO_ID */
	uint64_t address;
	uint64_t bytes;
	uint64_t correlation;
};

/* The process has the CUDA driver mapped, whether or not it is a client. */
struct record_cuda_driver {
	uint64_t process;
};

/* The stack of a CUDA call. Its time tells apart calls whose correlation id has wrapped. */
struct record_cuda_stack {
	uint64_t time;
	uint64_t thread;
	uint64_t correlation;
	uint64_t stack;
};

/* The depth lets pushes and pops find each other again after some were lost. */
struct record_nvtx_push {
	uint64_t time; /* may be before the recording's start */
	uint64_t client;
	uint64_t own_tid;
	uint64_t depth;     /* 0 is outermost */
	const char *domain; /* NULL is the default domain */
	const char *name;
};

struct record_nvtx_pop {
	uint64_t time;
	uint64_t client;
	uint64_t own_tid;
	uint64_t depth;
	const char *domain;
	uint64_t after_gap; /* this thread lost records since the push that `depth` points to */
};

struct record_nvtx_mark {
	uint64_t time;
	uint64_t client;
	uint64_t own_tid;
	const char *domain;
	const char *name;
};

/* Such a range may end on another thread, and its end may arrive first. */
struct record_nvtx_start {
	uint64_t time;
	uint64_t client;
	uint64_t own_tid;
	uint64_t range; /* never reused by the client */
	const char *domain;
	const char *name;
};

struct record_nvtx_end {
	uint64_t time;
	uint64_t client;
	uint64_t own_tid;
	uint64_t range;
};

struct record_nvtx_thread_name {
	uint64_t client;
	uint64_t own_tid;
	const char *name;
};

struct record {
	enum record_kind kind;
	union {
		struct record_start start;
		struct record_stop stop;
		struct record_watermark watermark;
		struct record_meta meta;
		struct record_diagnostic diagnostic;
		struct record_thread thread;
		struct record_rename rename;
		struct record_exec exec;
		struct record_exit exit;
		struct record_switch context_switch;
		struct record_wake wake;
		struct record_state state;
		struct record_syscall syscall;
		struct record_syscall_totals syscall_totals;
		struct record_gpu_client gpu_client;
		struct record_gpu_client_end gpu_client_end;
		struct record_gpu_clock gpu_clock;
		struct record_gpu_flushed gpu_flushed;
		struct record_gpu_device gpu_device;
		struct record_cuda_call cuda_call;
		struct record_gpu_op gpu_op;
		struct record_nvtx_push nvtx_push;
		struct record_nvtx_pop nvtx_pop;
		struct record_file file;
		struct record_major_fault major_fault;
		struct record_frame frame;
		struct record_stack stack;
		struct record_sample sample;
		struct record_wait_stack wait_stack;
		struct record_label label;
		struct record_gpu_stream gpu_stream;
		struct record_gpu_sync gpu_sync;
		struct record_gpu_overhead gpu_overhead;
		struct record_gpu_allocation gpu_allocation;
		struct record_nvtx_mark nvtx_mark;
		struct record_nvtx_start nvtx_start;
		struct record_nvtx_end nvtx_end;
		struct record_nvtx_thread_name nvtx_thread_name;
		struct record_cuda_stack cuda_stack;
		struct record_cuda_driver cuda_driver;
		struct record_gpu_context gpu_context;
	};
};

/* Where records go. put() returns 0 or a negative errno, after which the producer stops. */
struct record_sink {
	int (*put)(void *context, const struct record *record);
	void *context;
};

static inline int record_put(const struct record_sink *sink, const struct record *record)
{
	return sink->put(sink->context, record);
}

#endif
