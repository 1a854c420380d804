#include "correlate/why/blame.h"

#include "correlate/hash.h"

static const char *const cause_names[CAUSES] = {
	[CAUSE_UNKNOWN] = "unknown",
	[CAUSE_CPU] = "cpu",
	[CAUSE_GC] = "gc",
	[CAUSE_SPIN] = "spin",
	[CAUSE_CPU_CONTENTION] = "cpu-contention",
	[CAUSE_THROTTLED] = "throttled",
	[CAUSE_LOCK] = "lock",
	[CAUSE_GIL] = "gil",
	[CAUSE_FILE_IO] = "file-io",
	[CAUSE_PAGE_FAULT] = "page-fault",
	[CAUSE_MEMORY_PRESSURE] = "memory-pressure",
	[CAUSE_NETWORK] = "network",
	[CAUSE_SLEEP] = "sleep",
	[CAUSE_STOPPED] = "stopped",
	[CAUSE_CUDA_API] = "cuda-api",
	[CAUSE_GPU_SYNC] = "gpu-sync",
	[CAUSE_LAUNCH_LATENCY] = "launch-latency",
	[CAUSE_STREAM_WAIT] = "stream-wait",
	[CAUSE_COLLECTIVE] = "collective",
	[CAUSE_TRACER] = "tracer",
};

/* The rest are unknown. */
static const enum cause causes[REASONS] = {
	[REASON_COMPUTE] = CAUSE_CPU,
	[REASON_OPERATOR] = CAUSE_CPU,
	[REASON_COLLECTOR] = CAUSE_GC,
	[REASON_SPIN] = CAUSE_SPIN,
	[REASON_NEIGHBOUR] = CAUSE_CPU_CONTENTION,
	[REASON_PINNED] = CAUSE_CPU_CONTENTION,
	[REASON_CROWDED] = CAUSE_CPU_CONTENTION,
	[REASON_NO_CPU] = CAUSE_CPU_CONTENTION,
	[REASON_WAKING] = CAUSE_CPU_CONTENTION,
	[REASON_QUOTA] = CAUSE_THROTTLED,
	[REASON_LOCK] = CAUSE_LOCK,
	[REASON_GIL] = CAUSE_GIL,
	[REASON_FILE_READ] = CAUSE_FILE_IO,
	[REASON_FILE_WRITE] = CAUSE_FILE_IO,
	[REASON_FILE_SYNC] = CAUSE_FILE_IO,
	[REASON_FILE_OTHER] = CAUSE_FILE_IO,
	[REASON_SILENT_PIPE] = CAUSE_FILE_IO,
	[REASON_MAJOR_FAULT] = CAUSE_PAGE_FAULT,
	[REASON_MINOR_FAULT] = CAUSE_PAGE_FAULT,
	[REASON_RECLAIM] = CAUSE_MEMORY_PRESSURE,
	[REASON_MEMORY_LIMIT] = CAUSE_MEMORY_PRESSURE,
	[REASON_COMPACTION] = CAUSE_MEMORY_PRESSURE,
	[REASON_THRASHING] = CAUSE_MEMORY_PRESSURE,
	[REASON_NETWORK] = CAUSE_NETWORK,
	[REASON_SLEEP] = CAUSE_SLEEP,
	[REASON_TIME_OUT] = CAUSE_SLEEP,
	[REASON_STOPPED] = CAUSE_STOPPED,
	[REASON_CUDA_CALL] = CAUSE_CUDA_API,
	[REASON_PAGEABLE_COPY] = CAUSE_CUDA_API,
	[REASON_SYNC] = CAUSE_GPU_SYNC,
	[REASON_BLOCKING_COPY] = CAUSE_GPU_SYNC,
	[REASON_LAUNCH_CALL] = CAUSE_LAUNCH_LATENCY,
	[REASON_LAUNCH_DELAY] = CAUSE_LAUNCH_LATENCY,
	[REASON_STREAM_WAIT] = CAUSE_STREAM_WAIT,
	[REASON_COLLECTIVE] = CAUSE_COLLECTIVE,
	[REASON_LATE_GPU] = CAUSE_COLLECTIVE,
	[REASON_TRACER] = CAUSE_TRACER,
};

const char *cause_name(enum cause cause)
{
	return cause_names[cause];
}

enum cause reason_cause(enum reason reason)
{
	return causes[reason];
}

struct blame blame_on(int64_t thread, enum reason reason)
{
	return (struct blame){ .cause = causes[reason], .reason = reason, .thread = thread };
}

_Static_assert(sizeof(struct blame) == 2 * sizeof(enum cause) + 6 * sizeof(int64_t),
	       "blames are compared as bytes, so they can have no padding");

bool blame_equals(const struct blame *a, const struct blame *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

uint64_t blame_hash(const struct blame *blame)
{
	const uint64_t who = (uint64_t)blame->thread << 32 ^ (uint64_t)blame->stack;
	const uint64_t what = (uint64_t)blame->name << 40 ^ (uint64_t)blame->file << 12 ^
			      (uint64_t)blame->cause << 6 ^ blame->reason;

	return hash_number(hash_number(who) ^ what) ^
	       hash_number((uint64_t)blame->victim << 16 ^ (uint64_t)blame->cpu);
}

void chain_copy(struct chain *copy, const struct chain *chain)
{
	copy->length = chain->length;
	for (size_t i = 0; i < chain->length; i++)
		copy->links[i] = chain->links[i];
}

void chain_extend(struct chain *chain, struct link link)
{
	size_t place = 0;

	while (place < chain->length && place < CHAIN_MAX - 1 &&
	       chain->links[place].thread != link.thread)
		place++;
	chain->links[place] = link;
	chain->length = place + 1;
}
