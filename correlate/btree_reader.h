/*
 * Reads a table of integers and NULLs from its pages, in a fifth of the time that a query takes.
 * It is only for a timeline that this process is writing, since it trusts what it reads. The table
 * must not change meanwhile, though others may. Failures go to the store.
 */
#ifndef CORRELATE_BTREE_READER_H
#define CORRELATE_BTREE_READER_H

#include "correlate/store.h"

struct btree_reader;

/* It commits the store's transaction and begins another. After a failure it returns NULL. */
struct btree_reader *btree_reader_open(struct store *store, const char *name);
void btree_reader_close(struct btree_reader *reader);

/*
 * Fills in the first `count` columns of the next row in key order. False at the end, after any
 * failure, and if `reader` is NULL. An INTEGER PRIMARY KEY reads as NULL.
 */
bool btree_reader_next(struct btree_reader *reader, struct cell *cells, size_t count);

/* The same for the row with a rowid. It does not move the reader. */
bool btree_reader_find(struct btree_reader *reader, int64_t rowid, struct cell *cells,
		       size_t count);

#endif
