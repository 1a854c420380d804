/* Turns one message from a job into one neutral record. */
#ifndef USERSPACE_RECORD_GPU_TRANSLATE_H
#define USERSPACE_RECORD_GPU_TRANSLATE_H

#include "correlate/records.h"
#include "userspace/record/gpu_memory.h"

/* Whether a job that keeps to the protocol could have written this by `now`. */
bool gpu_translate_is_plausible(const struct gpu_message *message, uint64_t now);

/* Takes a plausible message, and may alter its strings. Fails only if the sink does. */
int gpu_translate(struct gpu_message *message, uint64_t client, const struct record_sink *sink);

#endif
