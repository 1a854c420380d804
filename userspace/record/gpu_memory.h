/*
 * One job's shared memory, as the recorder reads it. The job may rewrite any byte at any moment, so
 * each value is copied once and checked after that, and the reader's own positions are private.
 */
#ifndef USERSPACE_RECORD_GPU_MEMORY_H
#define USERSPACE_RECORD_GPU_MEMORY_H

#include <stdbool.h>

#include "injection/protocol.h"

struct gpu_memory;

/* A private copy, with a known type, a body of that type's size, and terminated strings. */
struct gpu_message {
	enum protocol_type type;
	union protocol_body body;
	char scope[PROTOCOL_TEXT_MAX + 1];
	char name[PROTOCOL_TEXT_MAX + 1];
};

enum gpu_loss {
	GPU_LOSS_CUPTI,
	GPU_LOSS_TORN,
	GPU_LOSS_CUDA,
	GPU_LOSS_NVTX,
	GPU_LOSS_KINDS,
};

/* Closes `memfd`, and on failure tells the job to go quiet. */
int gpu_memory_open(int memfd, struct gpu_memory **opened);

/* Tells a job of any protocol version to go quiet, and closes `memfd`. */
void gpu_memory_refuse(int memfd);

/*
 * Starts a pass over what the rings hold now, and shows the job that the recorder lives. A pass
 * that is not finished is dropped; what it left is part of the next one. Returns 0 or -EBADMSG.
 */
int gpu_memory_start_pass(struct gpu_memory *memory);

/* Returns the bytes consumed, 0 at the end of the pass, or -EBADMSG. */
int gpu_memory_read(struct gpu_memory *memory, struct gpu_message *message);

/*
 * Visits all but CUPTI's records, as far as the rings go now, and consumes nothing. Damage ends the
 * visit of its ring, and is left for a pass to find.
 */
void gpu_memory_peek(const struct gpu_memory *memory,
		     void (*visit)(void *context, const struct gpu_message *message),
		     void *context);

/* Events dropped so far, as the job tells it. */
uint64_t gpu_memory_losses(const struct gpu_memory *memory, enum gpu_loss kind);

bool gpu_memory_cupti_holds_records(const struct gpu_memory *memory);

/* Whether the job has exited or called exec, so that nothing more will be written. */
bool gpu_memory_abandoned(const struct gpu_memory *memory);

/* Wakes a dormant job. `options` is a set of enum protocol_option. */
void gpu_memory_welcome(struct gpu_memory *memory, uint32_t options);

void gpu_memory_order(struct gpu_memory *memory, enum protocol_order order);

/* Tells the job to go quiet, and frees the rings' pages. Accepts NULL. */
void gpu_memory_close(struct gpu_memory *memory);

#endif
