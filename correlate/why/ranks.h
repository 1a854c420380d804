/*
 * How long each rank of a job waited in collectives, and whether one held up the others. All ranks
 * leave a collective together, so the straggler is the one that waited least. docs/clusters.md has
 * the method. Failures are the store's.
 */
#ifndef CORRELATE_WHY_RANKS_H
#define CORRELATE_WHY_RANKS_H

#include "correlate/why/evidence.h"

#define RANK_UNKNOWN (-1)

struct rank {
	int64_t number;
	int64_t process;    /* of those with this rank, the one that takes part in collectives */
	int64_t thread;     /* its main thread, or 0 */
	int64_t gpu;        /* where it ran them, or RANK_UNKNOWN */
	int64_t waited_ns;  /* RANK_UNKNOWN if it was never seen in one */
	int64_t unseen_ns;  /* lost time, in which it may have waited too */
	struct window span; /* from its first wait to its last; empty if it has none */
};

enum straggling {
	STRAGGLING_UNKNOWN, /* fewer than two ranks were seen in collectives */
	STRAGGLING_EVEN,    /* none waited much less than the rest */
	STRAGGLING_SEVERAL,
	STRAGGLING_UNSEEN, /* what `least` lost could make up the difference */
	STRAGGLING_CLEAR,  /* `least` is the straggler */
};

struct ranks {
	struct rank *all; /* by number */
	size_t count;
	size_t measured;    /* those that have a `waited_ns` */
	int64_t expected;   /* the job's ranks, as far as the trace shows */
	struct window span; /* from the first wait of any to the last */

	enum straggling straggling;
	/* The rest is set unless that is STRAGGLING_UNKNOWN. */
	const struct rank *least;
	const struct rank *next_least;
	const struct rank *most;
	int64_t usual_ns; /* the median wait of all but `least` */
};

/* Looks at the part of the window in which all ranks were recorded. */
void ranks_survey(struct store *store, struct window window, struct ranks *ranks);
void ranks_release(struct ranks *ranks);

/* How many different ranks the traced processes have. It is quick. */
int64_t ranks_count(struct store *store);

/* NULL if there is none of that number. */
struct rank *ranks_find(const struct ranks *ranks, int64_t number);

/* Fills `rank_total`, from which a survey of the whole timeline then answers at once. */
void ranks_write(struct store *store);

#endif
