/*
 * A sink for the time before a recording begins. It keeps, in bounded memory, the records that will
 * still matter then: warnings and errors, devices, contexts, streams, thread names, the latest
 * clock reading and the NVTX ranges still open. It serves one client, or none.
 */
#ifndef USERSPACE_RECORD_GPU_BACKLOG_H
#define USERSPACE_RECORD_GPU_BACKLOG_H

#include "correlate/records.h"

struct gpu_backlog;

/* Returns NULL if there is no memory. */
struct gpu_backlog *gpu_backlog_new(void);

/* This sink never fails. */
struct record_sink gpu_backlog_sink(struct gpu_backlog *backlog);

/* Sends what was kept, in its order, and counts the open ranges for which there was no room. */
int gpu_backlog_replay(const struct gpu_backlog *backlog, const struct record_sink *sink);

/* For a client that ends early: sends only the diagnostics, as concerning no client or time. */
int gpu_backlog_replay_diagnostics(const struct gpu_backlog *backlog,
				   const struct record_sink *sink);

/* Accepts NULL. */
void gpu_backlog_free(struct gpu_backlog *backlog);

#endif
