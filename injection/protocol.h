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
#define PROTOCOL_VERSION 1

/* The rendezvous */

/* Holds "SLOT:TOKEN". */
#define PROTOCOL_VARIABLE     "GTRACE_RECORDER"
#define PROTOCOL_SLOTS        256
#define PROTOCOL_TOKEN_LENGTH 32
#define PROTOCOL_SOCKET_TYPE  (SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC)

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
	char token[PROTOCOL_TOKEN_LENGTH];
	uint32_t version;
	uint32_t error; /* the errno that explains why no memfd comes with it */
	uint64_t time;
	char comm[16];
};

/* The shared memory */

#define PROTOCOL_LINE 128 /* keeps the two sides' writes off each other's cache lines */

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
	_Atomic uint32_t orders; /* a futex; first in every version, so any job can be sent away */
	_Alignas(PROTOCOL_LINE) _Atomic uint64_t heartbeat; /* moves while the recorder reads */
	_Alignas(PROTOCOL_LINE) _Atomic uint32_t cupti_holds_records;
	_Atomic uint64_t cupti_dropped;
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
	PROTOCOL_PROBLEM_LIMIT,
};

/* The name is the detail. */
struct protocol_notice {
	uint64_t time;
	uint64_t problem;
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
	uint64_t device;
};

struct protocol_call {
	uint64_t start; /* GPU clock */
	uint64_t end;
	uint32_t tid;
	uint32_t correlation;
	uint32_t result;
	uint32_t is_driver;
};

/* A kernel, a copy or a memset. */
struct protocol_op {
	uint64_t start; /* GPU clock */
	uint64_t end;
	uint64_t bytes;
	uint32_t device;
	uint32_t context;
	uint32_t stream;
	uint32_t correlation;
	uint64_t copy_kind; /* CUpti_ActivityMemcpyKind */
};

/* A push or a pop. The scope is the NVTX domain. */
struct protocol_range {
	uint64_t time;
	uint32_t tid;
	uint32_t depth : 31;
	uint32_t push_missing : 1;
};

#endif
