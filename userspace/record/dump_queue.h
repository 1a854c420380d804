/*
 * A flight recorder's dumps, from the request to the trace. Each ends at the first seal after it
 * was asked for, and they are written one at a time, beside the recording.
 */
#ifndef USERSPACE_RECORD_DUMP_QUEUE_H
#define USERSPACE_RECORD_DUMP_QUEUE_H

#include "userspace/record/chore.h"
#include "userspace/record/flight_dump.h"
#include "userspace/record/flight_setup.h"

/* Each holds on to the files of its window until it is written. */
#define DUMP_QUEUE_SIZE 3

struct dump_request {
	struct flight_dump dump;
	uint64_t asked_at;
	/* By then, all that was counted or open at the end has been reported. */
	uint64_t second_seal;
	bool has_files;
};

/* The first two fields are the caller's to set, and the rest start as zeros. */
struct dump_queue {
	const struct flight_setup *setup;
	int directory;

	struct dump_request requests[DUMP_QUEUE_SIZE]; /* a ring */
	size_t first;
	size_t count;
	struct chore writing; /* the first */
	bool has_warned;
};

/* The queue must have room. */
void dump_queue_add(struct dump_queue *queue, const struct stall *stall);

/* Whether a dump that is asked for now would have the same window as the last. */
bool dump_queue_awaits_seal(struct dump_queue *queue);

void dump_queue_seal(struct dump_queue *queue, uint64_t seal);

/*
 * Call it often. It lowers `needed_at` to the end of the earliest window whose files must not yet
 * expire. Returns 0, or the error of the spool.
 */
int dump_queue_poll(struct dump_queue *queue, uint64_t *needed_at);

/* As flight_finish(). If `writing` is still running, the queue and its setup must stay for good. */
void dump_queue_finish(struct dump_queue *queue, bool (*may_wait)(void *context), void *context);

#endif
