/*
 * Threads that read the next block of a long walk while this one is used. SQLite takes longer to
 * give a row than the analysis to judge it, and a connection serves only one thread.
 */
#ifndef CORRELATE_WHY_READ_AHEAD_H
#define CORRELATE_WHY_READ_AHEAD_H

#include "correlate/store.h"

#define READ_AHEAD_THREADS_MAX 4

/* The caller owns it, and leaves it alone from placing it to collecting it. */
struct order {
	void (*fill)(struct order *order, struct store *store);
	struct order *next;
	bool is_done;
	int error;
};

struct read_ahead;

/* Borrows a connection to the timeline for each thread. NULL if none could be started. */
struct read_ahead *read_ahead_start(sqlite3 *const *connections, size_t count);

/* Every order must have been collected. Accepts NULL. */
void read_ahead_stop(struct read_ahead *read_ahead);

void read_ahead_place(struct read_ahead *read_ahead, struct order *order);

/* Waits for it, which takes one query. Returns its store's error. */
int read_ahead_collect(struct read_ahead *read_ahead, struct order *order);

#endif
