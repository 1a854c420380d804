/*
 * Two traces, compared. The results are temporary tables of A's reader:
 *
 *   change   a row for each `topic` and name, with the columns of topics.c
 *   doubt    see doubts.h
 *
 * docs/diff.md has the rules. A function that fails has printed one line, and returns a negative
 * errno.
 */
#ifndef USERSPACE_DIFF_COMPARISON_H
#define USERSPACE_DIFF_COMPARISON_H

#include "userspace/diff/topics.h"

enum side {
	SIDE_A,
	SIDE_B,
	SIDES,
};

struct comparison {
	const char *paths[SIDES];
	struct filter filter;
	bool is_named[TOPICS]; /* if none is, all are compared */
	bool base_names;
	const char *per;     /* a range, or NULL */
	const char *ignored; /* codes of doubts, with commas between, or NULL */
	bool has_gate;
	double gate_percent;
	bool has_floor;
	uint64_t floor_ns;

	/* Set by comparison_make(). */
	struct reader *readers[SIDES];
	double instances[SIDES]; /* of `per` */
};

/* Close it even if this fails. */
int comparison_make(struct comparison *comparison);
void comparison_close(struct comparison *comparison);

bool comparison_names_topics(const struct comparison *comparison);
bool comparison_includes(const struct comparison *comparison, const struct topic *topic);

#endif
