/* The neutral records of CUDA and NVTX. records.h has the rules. */
#ifndef CORRELATE_RECORDS_GPU_H
#define CORRELATE_RECORDS_GPU_H

#include <stdint.h>

/*
 * A client is one process image that loaded the injection; its number is above 0 and never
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

#endif
