/* Turns the messages that stand for CUPTI's activity records into neutral records. */
#ifndef USERSPACE_RECORD_GPU_ACTIVITY_H
#define USERSPACE_RECORD_GPU_ACTIVITY_H

#include "correlate/records.h"
#include "userspace/record/gpu_memory.h"

/* Ignores any other message, and may alter this one's strings. Fails only if the sink does. */
int gpu_activity_put(struct gpu_message *message, uint64_t client, const struct record_sink *sink);

#endif
