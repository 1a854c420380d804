#include "correlate/packed_row.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

/* Between the first two lie the types of integers that take bytes. */
enum serial_type {
	TYPE_NULL = 0,
	TYPE_ZERO = 8,
	TYPE_ONE = 9,
};

void packed_row_write(uint8_t *row, const struct cell *cells, size_t count)
{
	/* By the last byte that is not just the sign. */
	static const struct encoding {
		uint8_t type;
		uint8_t width;
		uint8_t shift;
	} __attribute__((aligned(4))) encodings[] = {
		{ 1, 1, 56 }, { 2, 2, 48 }, { 3, 3, 40 }, { 4, 4, 32 },
		{ 5, 6, 16 }, { 5, 6, 16 }, { 6, 8, 0 },  { 6, 8, 0 },
	};
	uint8_t *const types = row + 2;
	uint8_t *next = types + count;

	assert(count <= PACKED_COLUMNS_MAX);
	for (size_t i = 0; i < count; i++) {
		const uint64_t value = (uint64_t)cells[i].integer;

		if (value <= 1 || cells[i].type == CELL_NULL) {
			types[i] = cells[i].type == CELL_NULL ? TYPE_NULL
							      : (uint8_t)(TYPE_ZERO + value);
			continue;
		}

		const unsigned int last_bit =
			63U ^ (unsigned int)__builtin_clzll(value ^ value << 1);
		const struct encoding *const encoding = &encodings[last_bit / 8];
		const uint64_t bytes = htobe64(value << encoding->shift);

		memcpy(next, &bytes, sizeof(bytes));
		next += encoding->width;
		types[i] = encoding->type;
	}
	row[0] = (uint8_t)(next - row - 1);
	row[1] = (uint8_t)(count + 1);
}

/* It has no branch on a type, which would be as hard to foresee as the values are. */
size_t packed_row_read(const uint8_t *row, struct cell *cells, size_t count)
{
	static const struct decoding {
		uint8_t width;
		uint8_t shift;
		int8_t mask;
		uint8_t constant;
		uint8_t cell_type;
		bool is_known;
	} __attribute__((aligned(8))) decodings[UINT8_MAX + 1] = {
		[TYPE_NULL] = { .cell_type = CELL_NULL, true },
		{ 1, 56, -1, 0, CELL_INTEGER, true },
		{ 2, 48, -1, 0, CELL_INTEGER, true },
		{ 3, 40, -1, 0, CELL_INTEGER, true },
		{ 4, 32, -1, 0, CELL_INTEGER, true },
		{ 6, 16, -1, 0, CELL_INTEGER, true },
		{ 8, 0, -1, 0, CELL_INTEGER, true },
		[TYPE_ZERO] = { .constant = 0, CELL_INTEGER, true },
		[TYPE_ONE] = { .constant = 1, CELL_INTEGER, true },
	};
	const uint8_t *const types = row + 2;
	const size_t columns = (row[1] - 1U) & INT8_MAX;
	const uint8_t *next = types + columns;
	bool is_known = row[1] && row[1] <= INT8_MAX;

	count = MIN(count, columns);
	for (size_t i = 0; i < count; i++) {
		const struct decoding *const decoding = &decodings[types[i]];
		uint64_t bytes;

		memcpy(&bytes, next, sizeof(bytes));
		next += decoding->width;
		is_known &= decoding->is_known;
		cells[i].type = decoding->cell_type;
		cells[i].integer = ((int64_t)be64toh(bytes) >> decoding->shift & decoding->mask) |
				   decoding->constant;
	}
	return is_known ? count : 0;
}
