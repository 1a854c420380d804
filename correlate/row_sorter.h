/*
 * Sorts any number of rows of integers and NULLs by their first columns, in at most 11 MB. Equal
 * rows keep their order. All are added before any is taken. It is quickest when the rows that share
 * their first column come nearly in order, as a thread's do. Beyond one batch, a side thread
 * sorts, writes and merges, while the caller fills or empties another. Failures go to the store.
 */
#ifndef CORRELATE_ROW_SORTER_H
#define CORRELATE_ROW_SORTER_H

#include "correlate/row_runs.h"

struct row_batch {
	struct sorted_row *rows;
	size_t count;
	uint8_t *packed;
	size_t packed_size;
};

struct row_sorter {
	struct store *store;
	size_t key_count;
	bool has_two_series; /* the second column is 0 or 1, and each has its own order */
	size_t batch_max;    /* rows that are sorted in memory */

	struct row_batch batch; /* the caller's */
	size_t taken;
	bool is_closed;
	struct sorter_back *back; /* NULL until it has a row */
};

/* It allocates nothing until it has a row. */
static inline struct row_sorter row_sorter_by(struct store *store, size_t key_count)
{
	return (struct row_sorter){ store, key_count, .batch_max = 1 << 15 };
}

/* It may be freed twice. */
void row_sorter_free(struct row_sorter *sorter);

void row_sorter_add(struct row_sorter *sorter, const struct cell *cells, size_t count);

/* The next row, which lasts until the next call. NULL at the end, and after any failure. */
const struct sorted_row *row_sorter_next(struct row_sorter *sorter);

#endif
