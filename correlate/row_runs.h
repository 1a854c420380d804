/*
 * Sorted runs of packed rows in one of SQLite's temporary files, and their merger. All runs are
 * written before any row is read. Failures go to the store.
 */
#ifndef CORRELATE_ROW_RUNS_H
#define CORRELATE_ROW_RUNS_H

#include "correlate/packed_row.h"

#define ROW_KEYS_MAX 3
#define ROW_RUNS_MAX 2048

/* The key is the row's first columns, and then zeros. */
struct sorted_row {
	int64_t key[ROW_KEYS_MAX];
	const uint8_t *packed;
};

static inline int sorted_row_compare(const struct sorted_row *a, const struct sorted_row *b)
{
	for (size_t i = 0; i < ROW_KEYS_MAX; i++) {
		if (a->key[i] != b->key[i])
			return a->key[i] < b->key[i] ? -1 : 1;
	}
	return 0;
}

struct row_runs;

/* The file is of the kind that `db` would make. Returns NULL if it fails. */
struct row_runs *row_runs_new(struct store *store, sqlite3 *db, size_t key_count);
void row_runs_free(struct row_runs *runs);

void row_runs_append(struct row_runs *runs, const uint8_t *packed);

/* Returns how many runs there now are. None may follow the ROW_RUNS_MAX'th. */
size_t row_runs_end_run(struct row_runs *runs);

/* The least row that is left, and of equals the first written, or NULL. It lasts until the next. */
const struct sorted_row *row_runs_next(struct row_runs *runs);

#endif
