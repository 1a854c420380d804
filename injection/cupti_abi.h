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
	CUPTI_KIND_CONCURRENT_KERNEL = 10,
	CUPTI_KIND_PEER_MEMCPY = 22,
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
	uint8_t unused_config[12];
	uint64_t start;
	uint64_t end;
	uint64_t completed;
	uint32_t device;
	uint32_t context;
	uint32_t stream;
	uint8_t unused_geometry[40];
	uint32_t correlation;
	int64_t grid_id;
	const char *name;
};

/* A copy or a memset. */
struct cupti_transfer {
	uint32_t kind;
	uint8_t copy_kind; /* in a memset, part of the value */
	uint8_t unused[3];
	uint64_t bytes;
	uint64_t start;
	uint64_t end;
	uint32_t device;
	uint32_t context;
	uint32_t stream;
	uint32_t correlation; /* in a peer copy, the source device */
};

struct cupti_peer_copy {
	struct cupti_transfer transfer;
	uint8_t unused_endpoints[12];
	uint32_t correlation;
};

struct cupti_device {
	uint32_t kind;
	uint8_t unused_properties[108];
	uint32_t id;
	uint32_t ecc_enabled;
	uint8_t uuid[16];
	const char *name;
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
