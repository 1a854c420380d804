/*
 * A row of integers and NULLs as one byte of length, and then a record in SQLite's file format:
 * the header's size, a type for each column, and each value in as few bytes as hold it.
 */
#ifndef CORRELATE_PACKED_ROW_H
#define CORRELATE_PACKED_ROW_H

#include <string.h>

#include "correlate/store.h"

#define PACKED_COLUMNS_MAX 20
#define PACKED_STRIDE      16
/* Bytes are moved in strides, so this much must be there from any row's start on. */
#define PACKED_ROW_ROOM (2 + 9 * PACKED_COLUMNS_MAX + PACKED_STRIDE)

static inline size_t packed_row_size(const uint8_t *row)
{
	return 1 + (size_t)row[0];
}

/* For a size that it knows to be small, GCC makes memcpy() a string instruction, which is slow. */
static inline void packed_copy(uint8_t *to, const uint8_t *from, size_t size)
{
	for (size_t done = 0; done < size; done += PACKED_STRIDE)
		memcpy(to + done, from + done, PACKED_STRIDE);
}

/* The same where nothing beyond the bytes may be touched. */
static inline void packed_copy_exactly(uint8_t *to, const uint8_t *from, size_t size)
{
	const size_t word = sizeof(uint64_t);

	if (size < word) {
		memcpy(to, from, size);
		return;
	}
	for (size_t done = 0; done + word < size; done += word)
		memcpy(to + done, from + done, word);
	memcpy(to + size - word, from + size - word, word);
}

void packed_row_write(uint8_t *row, const struct cell *cells, size_t count);

/*
 * Returns how many cells it filled, which is at most `count`. A NULL's integer is 0. It returns 0
 * for a record from elsewhere if one of those values is neither an integer nor NULL.
 */
size_t packed_row_read(const uint8_t *row, struct cell *cells, size_t count);

#endif
