/* What gtrace uses of NVTX 3's tool interface. A test checks it against NVIDIA's headers. */
#ifndef INJECTION_NVTX_ABI_H
#define INJECTION_NVTX_ABI_H

#include <stddef.h>
#include <stdint.h>

#define NVTX_TABLE_CALLBACKS 1

enum nvtx_module {
	NVTX_MODULE_CORE = 1,
	NVTX_MODULE_DOMAINS = 5,
};

enum nvtx_core_slot {
	NVTX_SLOT_MARK_EX = 1,
	NVTX_SLOT_MARK_A = 2,
	NVTX_SLOT_MARK_W = 3,
	NVTX_SLOT_START_EX = 4,
	NVTX_SLOT_START_A = 5,
	NVTX_SLOT_START_W = 6,
	NVTX_SLOT_END = 7,
	NVTX_SLOT_PUSH_EX = 8,
	NVTX_SLOT_PUSH_A = 9,
	NVTX_SLOT_PUSH_W = 10,
	NVTX_SLOT_POP = 11,
	NVTX_SLOT_NAME_THREAD_A = 14,
	NVTX_SLOT_NAME_THREAD_W = 15,
};

enum nvtx_domain_slot {
	NVTX_SLOT_DOMAIN_MARK_EX = 1,
	NVTX_SLOT_DOMAIN_START_EX = 2,
	NVTX_SLOT_DOMAIN_END = 3,
	NVTX_SLOT_DOMAIN_PUSH_EX = 4,
	NVTX_SLOT_DOMAIN_POP = 5,
	NVTX_SLOT_REGISTER_A = 10,
	NVTX_SLOT_REGISTER_W = 11,
	NVTX_SLOT_DOMAIN_CREATE_A = 12,
	NVTX_SLOT_DOMAIN_CREATE_W = 13,
};

enum nvtx_message_type {
	NVTX_TEXT_ASCII = 1,
	NVTX_TEXT_WIDE = 2,
	NVTX_TEXT_REGISTERED = 3,
};

struct nvtx_attributes {
	uint16_t version;
	uint16_t size;
	uint8_t unused[28]; /* category, colour and payload */
	int32_t message_type;
	const void *message;
};

typedef void (*nvtx_function)(void);

struct nvtx_callbacks {
	size_t size;
	int (*get_slots)(enum nvtx_module module, nvtx_function ***slots, unsigned int *count);
};

typedef const void *(*nvtx_get_table)(uint32_t id);

#endif
