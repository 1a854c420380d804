/*
 * Scheduler records, split into one step for each traced thread and put back in time order. Each
 * CPU's records arrive in order but the CPUs take turns, so steps wait here for a watermark.
 */
#ifndef CORRELATE_TRANSITIONS_H
#define CORRELATE_TRANSITIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum transition_kind {
	TRANSITION_BEGIN,
	TRANSITION_SWITCH_IN,
	TRANSITION_SWITCH_OUT,
	TRANSITION_WAKE,
	TRANSITION_LOOKED_UP,
	TRANSITION_EXIT,
	TRANSITION_QUEUED_BEHIND,
	TRANSITION_THROTTLED,
};

struct transition {
	int64_t time;
	uint64_t thread;
	uint64_t other; /* the waker, who had or got the CPU, or a throttled time */
	uint32_t cpu;
	uint8_t kind;
	uint8_t coverage;
	uint8_t state;  /* the new one; for a wake-up, the old one */
	uint8_t detail; /* the origin, or the wake source */
};

/* All zeros is an empty queue. */
struct transition_queue {
	struct transition *items;
	struct transition *scratch;
	size_t count;
	size_t capacity;
};

/* Returns 0 or -ENOMEM. */
int transition_queue_add(struct transition_queue *queue, const struct transition *transition);

/* A full queue should be released early, at the risk of disorder, to keep memory bounded. */
bool transition_queue_is_full(const struct transition_queue *queue);

/* Hands over, oldest first, those up to `time`. Equal times keep their order of arrival. */
void transition_queue_release(struct transition_queue *queue, int64_t time,
			      void (*apply)(void *context, const struct transition *transition),
			      void *context);

void transition_queue_free(struct transition_queue *queue);

#endif
