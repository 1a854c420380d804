/*
 * A row of integers and NULLs as one byte of length, and then a record in SQLite's file format:
 * the header's size, a type for each column, and each value in as few bytes as hold it.
 */
#ifndef CORRELATE_PACKED_ROW_H
#define CORRELATE_PACKED_ROW_H

#include "correlate/store.h"

#define PACKED_COLUMNS_MAX 20
/* Values are moved eight bytes at a time, so this much must be there from any row's start on. */
#define PACKED_ROW_ROOM (2 + 9 * PACKED_COLUMNS_MAX + 8)

static inline size_t packed_row_size(const uint8_t *row)
{
	return 1 + (size_t)row[0];
}

void packed_row_write(uint8_t *row, const struct cell *cells, size_t count);

/* Returns how many cells it filled, which is at most `count`. A NULL's integer is 0. */
size_t packed_row_read(const uint8_t *row, struct cell *cells, size_t count);

#endif
