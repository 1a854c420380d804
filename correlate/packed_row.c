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

static const uint8_t widths[] = { 0, 1, 2, 3, 4, 6, 8, [TYPE_ZERO] = 0, [TYPE_ONE] = 0 };

static uint8_t type_of(int64_t value)
{
	static const uint8_t by_last_byte[] = { 1, 2, 3, 4, 5, 5, 6, 6 };

	if (value == 0 || value == 1)
		return (uint8_t)(TYPE_ZERO + value);
	return by_last_byte[(63 - __builtin_clrsbll(value)) / 8];
}

void packed_row_write(uint8_t *row, const struct cell *cells, size_t count)
{
	uint8_t *const types = row + 2;
	uint8_t *next = types + count;

	assert(count <= PACKED_COLUMNS_MAX);
	for (size_t i = 0; i < count; i++) {
		const uint8_t type =
			cells[i].type == CELL_NULL ? TYPE_NULL : type_of(cells[i].integer);
		const unsigned int width = widths[type];

		types[i] = type;
		if (width) {
			const uint64_t bytes =
				htobe64((uint64_t)cells[i].integer << (64 - 8 * width));

			memcpy(next, &bytes, sizeof(bytes));
			next += width;
		}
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
