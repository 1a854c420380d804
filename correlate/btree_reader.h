/*
 * Reads a table of integers and NULLs from its pages, in a fifth of the time that a query takes.
 * Any other value, or a page that makes no sense, fails with -EBADMSG. The table must not change
 * meanwhile, though others may. Failures go to the store.
 */
#ifndef CORRELATE_BTREE_READER_H
#define CORRELATE_BTREE_READER_H

#include "correlate/store.h"

#define BTREE_KEYS_MAX 3

enum direction {
	FORWARDS,
	BACKWARDS,
};

struct btree_reader;

/* True of a timeline as it was written. Its user may since have given it other pages, or a log. */
bool btree_reader_can_read(struct store *store, const char *name);

/* It commits any transaction and begins another. After a failure it returns NULL. */
struct btree_reader *btree_reader_open(struct store *store, const char *name);
void btree_reader_close(struct btree_reader *reader);

/* From now on it reports to `store`, and uses no connection. So another thread can take it. */
void btree_reader_hand_over(struct btree_reader *reader, struct store *store);

/*
 * Fills in the first `count` columns of the next row in key order. False at the end, after any
 * failure, and if `reader` is NULL. An INTEGER PRIMARY KEY reads as NULL.
 */
bool btree_reader_next(struct btree_reader *reader, struct cell *cells, size_t count);

/*
 * In an index or a WITHOUT ROWID table, makes the next row the first whose key is at least this.
 * Backwards it is the last whose key is less, and the earlier ones follow.
 */
void btree_reader_seek(struct btree_reader *reader, const int64_t *key, size_t count,
		       enum direction direction);

/* As btree_reader_next(), for the row with a rowid. It does not move the reader. */
bool btree_reader_find(struct btree_reader *reader, int64_t rowid, struct cell *cells,
		       size_t count);

#endif
