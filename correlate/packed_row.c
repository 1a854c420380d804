#include "correlate/packed_row.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

/* Between the first two lie the types of integers that take bytes. */
enum serial_type {
	TYPE_NULL = 0,
	TYPE_REAL = 7,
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
	/* Whole words, which an instruction can use without loading them first. */
	static const struct decoding {
		size_t width;
		int64_t mask;
		int64_t constant;
		uint32_t shift;
		uint32_t cell_type;
	} decodings[UINT8_MAX + 1] = {
		[TYPE_NULL] = { .cell_type = CELL_NULL },
		{ 1, -1, 0, 56, CELL_INTEGER },
		{ 2, -1, 0, 48, CELL_INTEGER },
		{ 3, -1, 0, 40, CELL_INTEGER },
		{ 4, -1, 0, 32, CELL_INTEGER },
		{ 6, -1, 0, 16, CELL_INTEGER },
		{ 8, -1, 0, 0, CELL_INTEGER },
		[TYPE_REAL] = { .cell_type = CELL_REAL },
		[TYPE_ZERO] = { .constant = 0, .cell_type = CELL_INTEGER },
		[TYPE_ONE] = { .constant = 1, .cell_type = CELL_INTEGER },
		[TYPE_ONE + 1 ... UINT8_MAX] = { .cell_type = CELL_BYTES },
	};
	const uint8_t *const types = row + 2;
	const size_t columns = row[1] - 1U;
	const uint8_t *next = types + columns;
	uint32_t types_seen = 0;

	if (columns >= INT8_MAX)
		return 0;
	count = MIN(count, columns);
	for (size_t i = 0; i < count; i++) {
		const struct decoding *const decoding = &decodings[types[i]];
		const uint32_t type = decoding->cell_type;
		uint64_t bytes;

		memcpy(&bytes, next, sizeof(bytes));
		next += decoding->width;
		types_seen |= type;
		cells[i].type = type;
		cells[i].integer = ((int64_t)be64toh(bytes) >> decoding->shift & decoding->mask) |
				   decoding->constant;
	}
	return types_seen <= CELL_INTEGER ? count : 0;
}
