/*
 * The part of CUPTI's interface that gtrace uses. Each struct is the start of a record: from CUDA
 * 12.1 to 13.2 records have only grown at the end. A test checks all this against NVIDIA's headers.
 */
#ifndef INJECTION_CUPTI_ABI_H
#define INJECTION_CUPTI_ABI_H

#include <stddef.h>
#include <stdint.h>

/* As cuptiGetVersion() gives them. */
#define CUPTI_VERSION_12_1       18
#define CUPTI_VERSION_12_4       22
#define CUPTI_VERSION_13_0_U1    130001
#define CUPTI_VERSION_AFTER_13_2 130300

enum cupti_result {
	CUPTI_OK = 0,
	CUPTI_NO_MORE_RECORDS = 12,
	CUPTI_ALREADY_SUBSCRIBED = 39,
};

enum cupti_kind {
	CUPTI_KIND_MEMCPY = 1,
	CUPTI_KIND_MEMSET = 2,
	CUPTI_KIND_DRIVER = 4,
	CUPTI_KIND_RUNTIME = 5,
	CUPTI_KIND_DEVICE = 8,
	CUPTI_KIND_CONTEXT = 9,
	CUPTI_KIND_CONCURRENT_KERNEL = 10,
	CUPTI_KIND_OVERHEAD = 17,
	CUPTI_KIND_PEER_MEMCPY = 22,
	CUPTI_KIND_STREAM = 37,
	CUPTI_KIND_SYNC = 38,
	CUPTI_KIND_MEMORY = 49,
};

enum cupti_domain {
	CUPTI_DOMAIN_DRIVER = 1,
	CUPTI_DOMAIN_RUNTIME = 2,
	CUPTI_DOMAIN_STATE = 6,
};

enum cupti_flush {
	CUPTI_FLUSH_FINISHED = 0,
	CUPTI_FLUSH_FORCED = 1,
};

#define CUPTI_STATE_FATAL_ERROR 1
#define CUPTI_THREAD_ID_SYSTEM  1
#define CUPTI_OBJECT_IS_THREAD  2
#define CUPTI_MEMORY_RELEASE    2
#define CUPTI_STREAM_KIND_MASK  0xffff
#define CUPTI_CALL_ENTERED      0

struct cupti_record {
	uint32_t kind;
};

struct cupti_call {
	uint32_t kind;
	uint32_t callback_id;
	uint64_t start;
	uint64_t end;
	uint32_t process;
	uint32_t thread;
	uint32_t correlation;
	uint32_t result;
};

struct cupti_kernel {
	uint32_t kind;
	uint16_t unused_config;
	uint16_t registers;
	uint8_t unused_cache_config[8];
	uint64_t start;
	uint64_t end;
	uint64_t completed;
	uint32_t device;
	uint32_t context;
	uint32_t stream;
	uint32_t grid[3];
	uint32_t block[3];
	uint32_t static_shared;
	uint32_t dynamic_shared;
	uint8_t unused_local_memory[8];
	uint32_t correlation;
	int64_t grid_id;
	const char *name;
	uint8_t unused_launch[32];
	uint64_t graph_node;
	uint32_t unused_shared_limit;
	uint32_t graph;
};

/* How copies and memsets begin. In a memset, the three kinds are part of the value. */
struct cupti_transfer {
	uint32_t kind;
	uint8_t copy_kind;
	uint8_t source_memory;
	uint8_t destination_memory;
	uint64_t bytes;
	uint64_t start;
	uint64_t end;
	uint32_t device;
	uint32_t context;
	uint32_t stream;
	uint32_t correlation; /* in a peer copy, the source device */
};

/* A memset, or a copy within one device's reach. */
struct cupti_local_transfer {
	struct cupti_transfer transfer;
	uint16_t unused_flags;
	uint16_t memset_memory;
	uint8_t unused[12];
	uint64_t graph_node;
	uint32_t graph;
};

struct cupti_peer_copy {
	struct cupti_transfer transfer;
	uint8_t unused_endpoints[12];
	uint32_t correlation;
	uint64_t unused;
	uint64_t graph_node;
	uint32_t graph;
};

struct cupti_sync {
	uint32_t kind;
	uint32_t type;
	uint64_t start;
	uint64_t end;
	uint32_t correlation;
	uint32_t context;
	uint32_t stream;
	uint32_t event;
};

struct cupti_overhead {
	uint32_t kind;
	uint32_t overhead_kind;
	uint32_t object_kind;
	uint32_t process;
	uint32_t thread;
	uint64_t start;
	uint64_t end;
	uint64_t unused_correlation; /* the record ends before this until CUDA 12.4 */
	void *details;
};

struct cupti_device {
	uint32_t kind;
	uint64_t unused_bandwidth;
	uint64_t memory;
	uint8_t unused_sizes[20];
	uint32_t multiprocessors;
	uint8_t unused_limits[56];
	uint32_t compute_major;
	uint32_t compute_minor;
	uint32_t id;
	uint32_t ecc_enabled;
	uint8_t uuid[16];
	const char *name;
	uint8_t is_visible;
};

struct cupti_context {
	uint32_t kind;
	uint32_t context;
	uint32_t device;
};

struct cupti_stream {
	uint32_t kind;
	uint32_t context;
	uint32_t stream;
	int32_t priority;
	uint32_t flags;
};

struct cupti_memory {
	uint32_t kind;
	uint32_t operation;
	uint32_t memory;
	uint32_t correlation;
	uint64_t address;
	uint64_t bytes;
	uint64_t time;
	uint64_t unused_caller;
	uint32_t process;
	uint32_t device;
};

/* What a callback in either API's domain is given. */
struct cupti_call_site {
	uint32_t site;
	const void *unused_call[5];
	uint32_t context;
	const void *unused_data;
	uint32_t correlation;
};

struct cupti_state {
	uint32_t result;
	const char *message;
};

typedef void (*cupti_callback)(void *user, uint32_t domain, uint32_t id, const void *data);
typedef void (*cupti_buffer_request)(uint8_t **buffer, size_t *size, size_t *max_records);
typedef void (*cupti_buffer_return)(void *context, uint32_t stream, uint8_t *buffer, size_t size,
				    size_t used);

#endif
