/*
 * The part of a capture that a kernel or a policy may deny without ending it: stacks, samples and
 * page faults. Whatever is missing gets a diagnostic.
 *
 * Call order: open, if the kernel has what it takes; start; finish. Errors are negative errno.
 */
#ifndef USERSPACE_RECORD_DETAILS_H
#define USERSPACE_RECORD_DETAILS_H

#include "correlate/records.h"
#include "userspace/record/perf_events.h"
#include "userspace/record/stack_worker.h"

struct details {
	const struct programs *programs;
	const struct record_sink *sink;
	unsigned int sample_hz;
	unsigned int sources;

	struct stack_worker *worker; /* NULL if the kernel is too old */
	struct perf_events perf_events;
	bool worker_left_behind; /* and still using the programs */
};

/* The first four fields are the caller's to set. */
int details_open(struct details *details, size_t ring_size);

int details_start(struct details *details, int spool_fd);

/* Sends stacks to another file from now on, and has all that is named only once named again. */
int details_move(struct details *details, int spool_fd);

/* Every stack up to this time is in the spool. */
uint64_t details_written_until(const struct details *details);

/* The error that has ended the unwinding, if any. */
int details_error(const struct details *details);

/* Waits for the last stacks, and frees everything. Safe at any stage, and more than once. */
int details_finish(struct details *details);

#endif
