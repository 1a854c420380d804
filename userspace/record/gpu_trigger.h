/* Finds the range that --capture-range names among the jobs' messages: first its start, then its
 * end. */
#ifndef USERSPACE_RECORD_GPU_TRIGGER_H
#define USERSPACE_RECORD_GPU_TRIGGER_H

#include "userspace/record/gpu_memory.h"

struct gpu_trigger;

/*
 * Waits for an NVTX range of this name, which is borrowed, or with NULL for cudaProfilerStart. One
 * that is already open does not count. Returns NULL if there is no memory.
 */
struct gpu_trigger *gpu_trigger_new(const char *name);

/* Of all the messages that it is shown, the earliest start wins. */
void gpu_trigger_seek_start(struct gpu_trigger *trigger, uint64_t client,
			    const struct gpu_message *message);

void gpu_trigger_seek_end(struct gpu_trigger *trigger, uint64_t client,
			  const struct gpu_message *message);

/* 0 until the range has started. This and the next accept NULL. */
uint64_t gpu_trigger_started_at(const struct gpu_trigger *trigger);

bool gpu_trigger_has_ended(const struct gpu_trigger *trigger);

/* Warns that the range never started, and lists the NVTX ranges that did. */
void gpu_trigger_explain(const struct gpu_trigger *trigger);

/* Accepts NULL. */
void gpu_trigger_free(struct gpu_trigger *trigger);

#endif
