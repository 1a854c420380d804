/* What a stretch of time is put down to, and the way that led there. docs/why.md has the rules. */
#ifndef CORRELATE_WHY_BLAME_H
#define CORRELATE_WHY_BLAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum cause {
	CAUSE_UNKNOWN,
	CAUSE_CPU,
	CAUSE_GC,
	CAUSE_SPIN,
	CAUSE_CPU_CONTENTION,
	CAUSE_THROTTLED,
	CAUSE_LOCK,
	CAUSE_GIL,
	CAUSE_FILE_IO,
	CAUSE_PAGE_FAULT,
	CAUSE_MEMORY_PRESSURE,
	CAUSE_NETWORK,
	CAUSE_SLEEP,
	CAUSE_STOPPED,
	CAUSE_CUDA_API,
	CAUSE_GPU_SYNC,
	CAUSE_LAUNCH_LATENCY,
	CAUSE_STREAM_WAIT,
	CAUSE_COLLECTIVE,
	CAUSE_TRACER,
	CAUSES,
};

/* What the evidence showed. Each has one cause, and its own advice. */
enum reason {
	REASON_COMPUTE,
	REASON_OPERATOR,
	REASON_COLLECTOR,
	REASON_SPIN,

	REASON_NEIGHBOUR,
	REASON_PINNED,
	REASON_CROWDED,
	REASON_NO_CPU, /* and nothing says who had it */
	REASON_WAKING,
	REASON_QUOTA,

	REASON_LOCK,
	REASON_GIL,

	REASON_FILE_READ,
	REASON_FILE_WRITE,
	REASON_FILE_SYNC,
	REASON_FILE_OTHER,
	REASON_MAJOR_FAULT,
	REASON_MINOR_FAULT,

	REASON_RECLAIM,
	REASON_MEMORY_LIMIT,
	REASON_COMPACTION,
	REASON_THRASHING,

	REASON_NETWORK,
	REASON_SLEEP,
	REASON_TIME_OUT,
	REASON_STOPPED,

	REASON_CUDA_CALL,
	REASON_PAGEABLE_COPY,
	REASON_SYNC,
	REASON_BLOCKING_COPY,
	REASON_LAUNCH_CALL,
	REASON_LAUNCH_DELAY,
	REASON_STREAM_WAIT,
	REASON_COLLECTIVE, /* and no rank is known to be late */
	REASON_LATE_GPU,
	REASON_TRACER,

	REASON_STATES_LOST,
	REASON_NOT_RECORDED,
	REASON_UNTRACED_WAKER,
	REASON_NO_WAKER,
	REASON_FOR_THREAD, /* which was not followed */
	REASON_STILL_WAITING,
	REASON_INTERRUPTED,
	REASON_GPU_LOST,
	REASON_GPU_AWAITED, /* the same, while a thread waits for that work */
	REASON_CLOCK_ERROR,
	REASON_NO_LAUNCH,
	REASON_QUEUED,

	/* Traces keep these numbers, so new ones come last. */
	REASON_SILENT_PIPE,
	REASONS,
};

/* Ids are those of the timeline's rows, and 0 is none. */
struct blame {
	enum cause cause; /* the reason's own, unless that only delayed a lock's holder or a rank */
	enum reason reason;
	int64_t thread; /* the culprit */
	int64_t stack;
	int64_t name; /* of its call, operator or range */
	int64_t file;
	int64_t victim; /* the thread that the culprit kept off `cpu` */
	int64_t cpu;    /* -1 if not known; only with a victim */
};

#define CHAIN_MAX 16

struct link {
	int64_t thread;
	int64_t name; /* of the call that it waited in */
	int64_t stack;
};

/* Each thread waited for the next, and the last for the culprit or as the culprit. */
struct chain {
	size_t length;
	struct link links[CHAIN_MAX];
};

const char *cause_name(enum cause cause);
enum cause reason_cause(enum reason reason);

struct blame blame_on(int64_t thread, enum reason reason);
bool blame_equals(const struct blame *a, const struct blame *b);
uint64_t blame_hash(const struct blame *blame);

/* Quicker than assigning, since chains are mostly far shorter than their room. */
void chain_copy(struct chain *copy, const struct chain *chain);

/* A thread is in a chain once, so a loop is cut out. A full chain gives up its last link. */
void chain_extend(struct chain *chain, struct link link);

#endif
