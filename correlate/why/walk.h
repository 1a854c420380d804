/*
 * The critical path. A thread's time is explained from its end backwards. Where it waited for
 * another thread the path moves to that one, and stays there until that one waited in its turn.
 */
#ifndef CORRELATE_WHY_WALK_H
#define CORRELATE_WHY_WALK_H

#include "correlate/why/piece.h"

/* Told of every stretch once. `chain` leads to the culprit, and may end with it. */
struct walk_sink {
	void (*charge)(void *context, const struct blame *blame, const struct chain *chain,
		       int64_t start, int64_t end);
	void *context;
};

#define WALK_PATHS 8

struct path {
	int64_t origin;          /* the thread that it explains */
	uint64_t site;           /* and the place where that waits */
	struct window last_wait; /* that it explained */
	uint64_t last_used;

	int64_t thread; /* where it has got to; 0 once it has come back to its origin */
	int64_t time;
	bool in_collective;
	struct chain chain;
};

/* Zero the rest. Paths last from one call to the next, so later times should come first. */
struct walk {
	struct evidence *evidence;
	struct walk_sink sink;
	struct path paths[WALK_PATHS];
	uint64_t uses;
};

void walk_thread(struct walk *walk, int64_t thread, int64_t start, int64_t end);

/* The same for a rank that kept `waiter` in a collective. */
void walk_late_rank(struct walk *walk, struct link waiter, int64_t thread, int64_t start,
		    int64_t end);

#endif
