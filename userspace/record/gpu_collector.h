/*
 * The recorder's end of the injection: it accepts jobs at the rendezvous, reads their shared memory
 * and turns what it finds into neutral records. Nothing that a job sends is trusted.
 *
 * Call order: open; export, in the job's process; poll often, before and after begin; finish;
 * close. All calls come from one thread, and only finish waits. They return 0 or a negative errno.
 */
#ifndef USERSPACE_RECORD_GPU_COLLECTOR_H
#define USERSPACE_RECORD_GPU_COLLECTOR_H

#include <stdbool.h>
#include <sys/types.h>

#include "correlate/records.h"

struct gpu_collector;
struct gpu_trigger;

struct gpu_options {
	bool allocations;
	bool stacks;
	bool has_range;
	const char *range_name; /* in NVTX, or NULL for cudaProfilerStart and cudaProfilerStop */
	bool launches_nothing;
	bool (*wakes)(void *context, pid_t pid); /* NULL for no dormant job; only polls call it */
	void *context;
};

/*
 * `job_uid` is the user that the job runs as. Only a lack of memory fails: any other obstacle, such
 * as a missing injection library, becomes a diagnostic, and the job runs without the injection.
 */
int gpu_collector_open(const struct record_sink *sink, const struct gpu_options *options,
		       uid_t job_uid, struct gpu_collector **collector);

/* Sets the variables that load the injection. Call it between fork and exec. */
int gpu_collector_export(const struct gpu_collector *collector);

/* Readable when a poll is due earlier than the regular one, every 100 ms. May be -1. */
int gpu_collector_fd(const struct gpu_collector *collector);

/* Does a bounded amount of work. Fails only if the sink does. */
int gpu_collector_poll(struct gpu_collector *collector);

/*
 * Starts the recording. Until now nothing has reached the sink: activity was dropped, and what
 * still matters (clients, devices, open NVTX ranges, diagnostics) was held back and is sent now.
 */
int gpu_collector_begin(struct gpu_collector *collector);

/*
 * The state of the capture range, or NULL if there is none or no collector. Once it has started,
 * polls read nothing until the recording begins, so that none of it is dropped.
 */
const struct gpu_trigger *gpu_collector_trigger(const struct gpu_collector *collector);

/* For a capture range that never came: lets the jobs go, and prints what went wrong in them. */
void gpu_collector_abandon(struct gpu_collector *collector);

/* Asks the jobs still running for what CUPTI holds, waits a second at most, and lets them go. */
int gpu_collector_finish(struct gpu_collector *collector);

/* Accepts NULL. */
void gpu_collector_close(struct gpu_collector *collector);

#endif
