/*
 * Fills an empty table or index from sorted rows by writing its pages. An INSERT costs many times
 * as much, and leaves an eighth of each page empty. To the connection it looks as if another
 * process had written to the file.
 *
 * The database must be a file with pages of BTREE_PAGE_SIZE. From opening to closing, statements
 * may use only temporary tables. A table's indexes are the caller's to fill. Failures go to the
 * store.
 */
#ifndef CORRELATE_BTREE_WRITER_H
#define CORRELATE_BTREE_WRITER_H

#include "correlate/btree_page.h"
#include "correlate/packed_row.h"

struct btree_writer;

/* It commits the store's transaction and begins another. Returns NULL if it fails. */
struct btree_writer *btree_writer_open(struct store *store, const char *name);

/*
 * For a WITHOUT ROWID table, whose rows have the key's columns first, and for an index, whose rows
 * end with the rowid. Each key must be greater than the last.
 */
void btree_writer_add_keyed(struct btree_writer *writer, const uint8_t *packed);

/* For any other table, whose INTEGER PRIMARY KEY is to be NULL. Returns the rowid, from 1. */
int64_t btree_writer_add_numbered(struct btree_writer *writer, const struct cell *cells,
				  size_t count);

void btree_writer_close(struct btree_writer *writer);

#endif
