/* Finding who a thread waited for when no wake-up says so. Each returns a thread, or 0. */
#ifndef CORRELATE_WHY_HOLDERS_H
#define CORRELATE_WHY_HOLDERS_H

#include "correlate/why/piece.h"

/* A wait for the GIL times out every few ms. `waker` ended this one, or is 0. */
int64_t holders_of_gil(struct evidence *evidence, int64_t thread, const struct span *wait,
		       int64_t waker);

/* The main thread of the one child that the thread's process had just before that time. */
int64_t holders_only_child(struct evidence *evidence, int64_t thread, int64_t time);

#define SEVERAL_PEERS (-1)

/* The other thread that has written to a pipe, or read from it. May also be SEVERAL_PEERS. */
int64_t holders_pipe_peer(struct evidence *evidence, int64_t thread, int64_t pipe,
			  bool has_written);

/* The rank that had not yet reached the collective in which the piece's thread waited. */
int64_t holders_late_rank(struct evidence *evidence, const struct piece *piece);

#endif
