/*
 * The stand-in's GPUs. They compute nothing. A stream is the time at which it will next be idle, so
 * work queues up in real time, and a synchronisation really waits. Times are CLOCK_MONOTONIC.
 */
#ifndef TESTS_FAKE_CUDA_DEVICE_H
#define TESTS_FAKE_CUDA_DEVICE_H

#include <stdbool.h>
#include <stdint.h>

#include <cupti_activity.h>

#define FAKE_DEVICES       2
#define FAKE_REGISTERS     40
#define FAKE_STATIC_SHARED 256
#define FAKE_NS_PER_S      1000000000LL

/* What the launch functions take in place of device code. */
struct fake_kernel {
	const char *name;
	int64_t duration;
};

/* What the graph launch takes in place of a graph: one kernel, so many times in a row. */
struct fake_graph {
	const struct fake_kernel *kernel;
	uint32_t nodes;
};

/* Something that CUPTI could record. */
struct fake_event {
	CUpti_ActivityKind kind;
	int64_t start;
	int64_t end; /* for work on a stream, this may lie ahead */
	uint32_t correlation;
	uint32_t callback_id;
	uint32_t thread;
	uint32_t result;
	uint32_t device;
	uint32_t peer_device;
	uint32_t stream;
	CUpti_ActivityMemcpyKind copy_kind;
	uint64_t bytes;
	const char *name;
	uint32_t type; /* of a stream, a synchronisation, an overhead or a memory operation */
	int32_t priority;
	uint64_t address;
	CUpti_ActivityMemoryKind source_memory;
	CUpti_ActivityMemoryKind destination_memory;
	uint32_t graph;
	uint64_t graph_node;
	uint32_t grid[3];
	uint32_t block[3];
	uint32_t dynamic_shared;
};

/* The CPU time that callers of cuptiActivityFlushAll() have spent on the making of records. */
extern _Atomic int64_t fake_flush_cpu_ns;

int64_t fake_now(void);
void fake_sleep_until(int64_t time);

/* The observer runs on the thread that made the call. */
void fake_observe(void (*observer)(const struct fake_event *event));

/* The watcher is told of each API call as it is entered, when it has no end yet, and as it ends. */
void fake_watch_calls(void (*watcher)(const struct fake_event *call));

/* Tells the observer of the devices, the contexts or the streams that exist. */
void fake_describe(CUpti_ActivityKind kind);

/* Tells the observer of something that began at `start`, in the current call, and ends now. */
void fake_announce_in_call(struct fake_event event);

/* As cuInit(): the first call in a process loads the injection. */
CUresult fake_initialise(void);

/* Bracket an API call. A call made inside another shares its correlation id. */
struct fake_event fake_call_enter(CUpti_ActivityKind api, uint32_t callback_id);
int fake_call_leave(struct fake_event *call, int result);

/* As in NVIDIA's profiler header, which is packaged apart from the others. */
CUresult cuProfilerStart(void);
CUresult cuProfilerStop(void);

/* These act on the calling thread's device, whose default stream is NULL. */
CUresult fake_select_device(int device);
CUresult fake_create_stream(CUstream *stream, unsigned int flags, int priority);
CUresult fake_enqueue(CUstream stream, struct fake_event work, int64_t duration);
CUresult fake_wait_for_stream(CUstream stream);
CUresult fake_wait_for_device(void);
int64_t fake_idle_at(CUstream stream);

/*
 * fake_enqueue() in two halves, for work whose end is not known at its launch. Between them the
 * caller moves `end`, and puts nothing else on the stream.
 */
void fake_schedule(CUstream stream, struct fake_event *work, int64_t duration);
void fake_prolong(CUstream stream, const struct fake_event *work);

/* How long after the work's end a synchronisation returns. At first it is 0. */
void fake_set_sync_latency(int64_t ns);

#endif
