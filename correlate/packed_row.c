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

bool packed_row_has_integers(const uint8_t *row, size_t count)
{
	const uint8_t *const types = row + 2;
	bool has_other = row[1] <= count || row[1] > INT8_MAX;

	for (size_t i = 0; i < count; i++)
		has_other |= (types[i] > TYPE_ONE) | (types[i] == TYPE_REAL);
	return !has_other;
}

size_t packed_row_read(const uint8_t *row, struct cell *cells, size_t count)
{
	const uint8_t *const types = row + 2;
	const size_t columns = row[1] - 1U;
	const uint8_t *next = types + columns;

	count = MIN(count, columns);
	for (size_t i = 0; i < count; i++) {
		const unsigned int width = widths[types[i]];
		uint64_t bytes;

		memcpy(&bytes, next, sizeof(bytes));
		next += width;
		cells[i].type = types[i] == TYPE_NULL ? CELL_NULL : CELL_INTEGER;
		cells[i].integer =
			width ? (int64_t)be64toh(bytes) >> (64 - 8 * width) : types[i] == TYPE_ONE;
	}
	return count;
}
