/*
 * Draining the event rings with several threads, each for a group of CPUs and with a spool stream
 * of its own.
 *
 * They work in rounds. Whatever the caller has sent is in the file before a round's events, and
 * these are there before it sends more. So watermarks, seals and a flight recorder's moves from
 * file to file hold as they do for one thread. A group with little to drain is left to the caller,
 * and its thread is not started until it is needed.
 */
#ifndef USERSPACE_RECORD_DRAINERS_H
#define USERSPACE_RECORD_DRAINERS_H

#include "correlate/spool.h"
#include "userspace/record/rings.h"

#define DRAINERS_MAX 64

struct drainers;

/* `threads` includes the caller; 0 is by the number of CPUs. NULL if memory ran out. */
struct drainers *drainers_new(struct rings *rings, const struct record_sink *sink,
			      unsigned int threads);

/* Accepts NULL. */
void drainers_free(struct drainers *drainers);

/* Names the writer behind the sink. Until then the caller drains alone. */
void drainers_share_spool(struct drainers *drainers, struct spool_writer *writer);

/* One round. Returns 0 or a negative errno. */
int drainers_run(struct drainers *drainers);

#endif
