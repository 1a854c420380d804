/*
 * What the injection and the recorder agree on. docs/gpu.md tells the whole story.
 *
 * The job connects to the recorder's socket and sends one hello, with a sealed memfd that holds a
 * struct protocol_memory. It then closes both descriptors; all else goes through the memory. The
 * job locks the memfd with flock(). Its mapping keeps the lock alive until it exits or execs.
 *
 * Times are ns on the kernel's monotonic clock, except where a field says "GPU clock".
 */
#ifndef INJECTION_PROTOCOL_H
#define INJECTION_PROTOCOL_H

#include <linux/futex.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

/* Any change to this file raises it. */
#define PROTOCOL_VERSION 3

/* The rendezvous */

/*
 * The variable holds "SLOT:OPTIONS:TOKEN" in a job that a recorder launched. A dormant job has no
 * token, and keeps offering itself to whoever listens on one of the first few slots.
 */
#define PROTOCOL_VARIABLE     "GTRACE_RECORDER"
#define PROTOCOL_DORMANT      "any"
#define PROTOCOL_OPEN_SLOTS   16
#define PROTOCOL_SLOTS        256
#define PROTOCOL_TOKEN_LENGTH 32
#define PROTOCOL_SOCKET_TYPE  (SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC)

/* What the recorder wants beyond the usual. */
enum protocol_option {
	PROTOCOL_WANT_ALLOCATIONS = 1,
	PROTOCOL_WANT_STACKS = 2,
	PROTOCOL_WANT_PROFILER_CALLS = 4,
};

/* The job asks for a CUDA call's stack with gettid(PROTOCOL_STACK_MARKER, correlation id). */
#define PROTOCOL_STACK_MARKER 0x6774726163655f73

/* Fills in the abstract address of a slot and returns its length. */
static inline socklen_t protocol_address(unsigned int slot, struct sockaddr_un *address)
{
	int length;

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	length = snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1, "gtrace/%u", slot);
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

/* The token and the version keep their places in every version. */
struct protocol_hello {
	char token[PROTOCOL_TOKEN_LENGTH]; /* zeroes from a dormant job */
	uint32_t version;
	uint32_t error; /* the errno that explains why no memfd comes with it */
	uint64_t time;
	char comm[16];
};

/* The shared memory */

#define PROTOCOL_LINE 128 /* keeps the two sides' writes off each other's cache lines */

#define PROTOCOL_WELCOME (1U << 31)

enum protocol_order {
	PROTOCOL_ORDER_FINISH = 1, /* flush CUPTI for the last time */
	PROTOCOL_ORDER_QUIET = 2,  /* nobody reads any more */
};

enum protocol_ring_index {
	PROTOCOL_RING_NOTICES,
	PROTOCOL_RING_ACTIVITY,
	PROTOCOL_RING_COMMON, /* NVTX of the threads that found no ring of their own */
	PROTOCOL_RING_FIRST_THREAD,
};

#define PROTOCOL_THREAD_RINGS 64
#define PROTOCOL_RINGS        (PROTOCOL_RING_FIRST_THREAD + PROTOCOL_THREAD_RINGS)

/* Head and tail count bytes and never wrap. A ring has one writer at a time. */
struct protocol_cursors {
	_Alignas(PROTOCOL_LINE) _Atomic uint64_t head;
	_Atomic uint64_t dropped; /* events that did not fit */
	_Alignas(PROTOCOL_LINE) _Atomic uint64_t tail;
};

/* A page takes memory only once it is written. Ring sizes are powers of two. */
struct protocol_memory {
	_Atomic uint32_t orders;  /* a futex; first in every version, so any job can be sent away */
	_Atomic uint32_t welcome; /* for a dormant job: PROTOCOL_WELCOME and the options */
	_Alignas(PROTOCOL_LINE) _Atomic uint64_t heartbeat; /* moves while the recorder reads */
	_Alignas(PROTOCOL_LINE) _Atomic uint32_t cupti_holds_records;
	_Atomic uint64_t cupti_dropped;
	_Atomic uint64_t cupti_torn;
	struct protocol_cursors cursors[PROTOCOL_RINGS];

	_Alignas(PROTOCOL_LINE) unsigned char notices[64 << 10];
	unsigned char activity[32 << 20];
	unsigned char common[4 << 20];
	unsigned char threads[PROTOCOL_THREAD_RINGS][1 << 20];
};

struct protocol_ring {
	struct protocol_cursors *cursors;
	unsigned char *data;
	size_t size;
};

static inline struct protocol_ring protocol_ring(struct protocol_memory *memory, unsigned int index)
{
	struct protocol_cursors *const cursors = &memory->cursors[index];

	switch (index) {
	case PROTOCOL_RING_NOTICES:
		return (struct protocol_ring){ cursors, memory->notices, sizeof(memory->notices) };
	case PROTOCOL_RING_ACTIVITY:
		return (struct protocol_ring){ cursors, memory->activity,
					       sizeof(memory->activity) };
	case PROTOCOL_RING_COMMON:
		return (struct protocol_ring){ cursors, memory->common, sizeof(memory->common) };
	default:
		return (struct protocol_ring){ cursors,
					       memory->threads[index - PROTOCOL_RING_FIRST_THREAD],
					       sizeof(memory->threads[0]) };
	}
}

/* Either side may give an order. None is ever taken back. */
static inline void protocol_give_order(_Atomic uint32_t *orders, uint32_t order)
{
	atomic_fetch_or(orders, order);
	/* A waiter that this misses looks again within one flush period. */
	(void)syscall(SYS_futex, orders, FUTEX_WAKE, 1, NULL, NULL, 0);
}

/*
 * Messages. Each is a header, the body that its type names, and then the bytes of its scope and of
 * its name, with no terminators. The next starts at a multiple of 8. None crosses the ring's end.
 */

#define PROTOCOL_TEXT_MAX 16383

enum protocol_type {
	PROTOCOL_SKIP = 1, /* only a header: the next message is at the ring's start */
	PROTOCOL_NOTICE,
	PROTOCOL_CLOCK,
	PROTOCOL_FLUSHED,
	PROTOCOL_DEVICE,
	PROTOCOL_CALL,
	PROTOCOL_KERNEL,
	PROTOCOL_MEMCPY,
	PROTOCOL_MEMSET,
	PROTOCOL_PUSH,
	PROTOCOL_POP,
	PROTOCOL_CONTEXT,
	PROTOCOL_STREAM,
	PROTOCOL_SYNC,
	PROTOCOL_OVERHEAD,
	PROTOCOL_ALLOCATION,
	PROTOCOL_MARK,
	PROTOCOL_START,
	PROTOCOL_END,
	PROTOCOL_THREAD_NAME,
	PROTOCOL_PROFILER_START,
	PROTOCOL_PROFILER_STOP,
	PROTOCOL_TYPE_LIMIT,
};

struct protocol_header {
	uint16_t type;
	uint16_t body_size;
	uint16_t scope_length;
	uint16_t name_length;
};

static inline size_t protocol_message_size(const struct protocol_header *header)
{
	const size_t size =
		sizeof(*header) + header->body_size + header->scope_length + header->name_length;

	return (size + 7) & ~(size_t)7;
}

enum protocol_problem {
	PROTOCOL_CUPTI_MISSING,
	PROTOCOL_CUPTI_FAILED,
	PROTOCOL_CUPTI_TAKEN,
	PROTOCOL_CUPTI_PARTIAL,
	PROTOCOL_CUPTI_STOPPED,
	PROTOCOL_CUPTI_UNTESTED,
	PROTOCOL_CUPTI_INHERITED,
	PROTOCOL_CUPTI_DISPLACED,
	PROTOCOL_CUPTI_WSL,
	PROTOCOL_CUPTI_WOKEN,
	PROTOCOL_CUPTI_HUNG,
	PROTOCOL_WRITER_STUCK,
	PROTOCOL_PROBLEM_LIMIT,
};

/* The name is the detail. */
struct protocol_notice {
	uint64_t time;
	uint64_t problem;
	uint64_t since; /* if it began some time between then and `time`, or else 0 */
};

struct protocol_clock {
	uint64_t before;
	uint64_t after;
	uint64_t gpu_time;
	uint64_t batch_opened;
};

struct protocol_flushed {
	uint64_t time;
};

struct protocol_device {
	uint8_t uuid[16];
	uint64_t memory;
	uint32_t device;
	uint32_t multiprocessors;
	uint32_t compute_major;
	uint32_t compute_minor;
};

/* Enumerations in these messages keep CUPTI's values. */

struct protocol_context {
	uint32_t context;
	uint32_t device;
};

struct protocol_stream {
	uint32_t context;
	uint32_t stream;
	int32_t priority;
	uint32_t kind;
};

struct protocol_call {
	uint64_t start; /* GPU clock */
	uint64_t end;
	uint32_t tid;
	uint32_t correlation;
	uint32_t result;
	uint32_t is_driver;
};

/* What all work on a stream has. */
struct protocol_work {
	uint64_t start; /* GPU clock */
	uint64_t end;
	uint64_t graph_node;
	uint32_t graph;
	uint32_t device;
	uint32_t context;
	uint32_t stream;
	uint64_t correlation;
};

struct protocol_kernel {
	struct protocol_work work;
	uint32_t grid[3];
	uint32_t block[3];
	uint32_t static_shared;
	uint32_t dynamic_shared;
	uint64_t registers;
};

/* A copy or a memset. */
struct protocol_transfer {
	struct protocol_work work;
	uint64_t bytes;
	uint32_t copy_kind;
	uint16_t source_memory;
	uint16_t destination_memory;
};

struct protocol_sync {
	uint64_t start; /* GPU clock */
	uint64_t end;
	uint32_t kind;
	uint32_t context;
	uint32_t stream;
	uint32_t event;
	uint64_t correlation;
};

struct protocol_overhead {
	uint64_t start; /* GPU clock */
	uint64_t end;
	uint32_t kind;
	uint32_t tid; /* 0 if it was not one thread's */
};

struct protocol_allocation {
	uint64_t time; /* GPU clock */
	uint64_t address;
	uint64_t bytes;
	uint32_t is_release;
	uint32_t memory;
	uint32_t device;
	uint32_t correlation;
};

/* A push or a pop. The scope is the NVTX domain. */
struct protocol_range {
	uint64_t time;
	uint32_t tid;
	uint32_t depth : 31;
	uint32_t push_missing : 1;
};

/* A mark, a start, an end, a thread's name or a profiler call. The scope is the NVTX domain. */
struct protocol_point {
	uint64_t time;
	uint64_t tid;
	uint64_t range; /* of a start or an end */
};

union protocol_body {
	struct protocol_notice notice;
	struct protocol_clock clock;
	struct protocol_flushed flushed;
	struct protocol_device device;
	struct protocol_context context;
	struct protocol_stream stream;
	struct protocol_call call;
	struct protocol_kernel kernel;
	struct protocol_transfer transfer;
	struct protocol_sync sync;
	struct protocol_overhead overhead;
	struct protocol_allocation allocation;
	struct protocol_range range;
	struct protocol_point point;
};

#endif
