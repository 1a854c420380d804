/*
 * Time added up by blame. It comes in episodes, such as the gaps of a GPU: a cause's count is of
 * the episodes that it had a part in. Its worst is its longest run within one, and a run may have
 * holes, up to half of it.
 */
#ifndef CORRELATE_WHY_TALLY_H
#define CORRELATE_WHY_TALLY_H

#include "correlate/store.h"
#include "correlate/why/blame.h"

struct tally_entry {
	struct blame blame;
	int64_t ns;
	int64_t count;
	struct chain chain; /* of its longest stretch */
	int64_t longest_ns;
	int64_t last_episode;
	struct tally_entry *next;
};

struct stretch {
	int64_t start;
	int64_t end;
	int64_t ns; /* the part of it that counts */
};

struct cause_total {
	int64_t ns;
	int64_t count;
	struct stretch worst;
	struct stretch run;
};

/* All zeros is an empty tally. */
struct tally {
	bool counts_runs; /* for time that has no episodes; then a run has no holes */
	struct tally_entry *entries;
	struct cause_total causes[CAUSES];
	int64_t ns;

	struct key_map by_hash;
	int64_t episode;
	uint32_t causes_in_episode;
};

/* A lack of memory is the store's failure. */
void tally_add(struct tally *tally, struct store *store, const struct blame *blame,
	       const struct chain *chain, int64_t start, int64_t end);

void tally_end_episode(struct tally *tally);

/* Adds all of `part`, whose last episode has ended. */
void tally_merge(struct tally *tally, struct store *store, const struct tally *part);

/* Leaves it empty. */
void tally_clear(struct tally *tally);

#endif
