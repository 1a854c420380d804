/*
 * Adds up events by a key of integers, in a hash table, and writes a row for each key. SQLite would
 * sort every event to do that. Memory is bounded: when the table is full its rows are written and
 * it starts again, so a key may get several.
 */
#ifndef CORRELATE_SUMMARY_H
#define CORRELATE_SUMMARY_H

#include "correlate/store.h"

#define SUMMARY_KEYS_MAX 10
#define SUMMARY_SUMS_MAX 3
/* Six figures follow the keys and the sums. */
#define SUMMARY_COLUMNS_MAX (SUMMARY_KEYS_MAX + SUMMARY_SUMS_MAX + 6)
#define SUMMARY_NULL        INT64_MIN

/* What is not used must be 0. */
struct summary_event {
	int64_t keys[SUMMARY_KEYS_MAX];
	int64_t ns;
	int64_t sums[SUMMARY_SUMS_MAX];
};

struct summary_table {
	/*
	 * Takes the keys, the sums, a count, the total and the longest `ns`, and then, with
	 * `has_durations`, the shortest, the sum of squares and the list of durations.h.
	 */
	const char *insert_sql;
	size_t key_count;
	size_t sum_count;
	bool has_durations;
};

/* Set the first two, and leave the rest 0. */
struct summary {
	struct store *store;
	const struct summary_table *table;
	struct key_map groups;
	size_t bytes;
};

void summary_add(struct summary *summary, const struct summary_event *event);

/* Writes what it holds and frees it, even after a failure. */
void summary_flush(struct summary *summary);

/* A column as a key. */
static inline int64_t summary_key(struct cell cell)
{
	return cell.type == CELL_NULL ? SUMMARY_NULL : cell.integer;
}

#endif
