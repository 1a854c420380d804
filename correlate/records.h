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

#include "correlate/records_gpu.h"
#include "correlate/records_os.h"
#include "correlate/records_stacks.h"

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
	RECORD_SEAL = 42,
	RECORD_CPU_WAIT = 43,
	RECORD_AFFINITY = 44,
	RECORD_MEMORY_STALL = 45,
	RECORD_RANK = 46,
	RECORD_KIND_LIMIT,
};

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
	STOP_DUMP = 7, /* the recording goes on, and this is a copy of its window */
	STOP_MAX_SIZE = 8,
	STOP_MIN_FREE = 9,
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

/* No count of calls or losses straddles this time, so a recording can be cut here exactly. */
struct record_seal {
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

struct record {
	enum record_kind kind;
	union {
		struct record_start start;
		struct record_stop stop;
		struct record_watermark watermark;
		struct record_seal seal;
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
		struct record_cpu_wait cpu_wait;
		struct record_affinity affinity;
		struct record_memory_stall memory_stall;
		struct record_rank rank;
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
