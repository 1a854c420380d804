#include "userspace/stacks/range_table.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>

#include "correlate/macros.h"

#define OVERLAPS_MAX 32

int range_table_add(struct range_table *table, uint64_t start, uint64_t size, uint32_t value)
{
	if (table->count == table->capacity) {
		const size_t capacity = table->capacity + table->capacity / 2 + 16;
		struct range *const ranges = reallocarray(table->ranges, capacity, sizeof(*ranges));

		if (!ranges)
			return -ENOMEM;
		table->ranges = ranges;
		table->capacity = capacity;
	}
	table->ranges[table->count++] =
		(struct range){ start, (uint32_t)MIN(size, UINT32_MAX), value };
	return 0;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *const a = left;
	const struct range *const b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (a->value > b->value) - (a->value < b->value);
}

void range_table_sort(struct range_table *table)
{
	if (table->count)
		qsort(table->ranges, table->count, sizeof(*table->ranges), compare_ranges);
	table->sorted = table->count;
}

static size_t count_starting_by(const struct range_table *table, uint64_t address)
{
	size_t low = 0;

	for (size_t high = table->sorted; low < high;) {
		const size_t middle = low + (high - low) / 2;

		if (table->ranges[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool holds(const struct range *range, uint64_t address)
{
	return address >= range->start && address - range->start < range->size;
}

const struct range *range_table_find(const struct range_table *table, uint64_t address,
				     const struct range *previous)
{
	const size_t candidates = count_starting_by(table, address);
	size_t next = previous ? (size_t)(previous - table->ranges) : table->count;

	for (; next > table->sorted; next--)
		if (holds(&table->ranges[next - 1], address))
			return &table->ranges[next - 1];
	for (next = MIN(next, candidates); next && candidates - next < OVERLAPS_MAX; next--)
		if (holds(&table->ranges[next - 1], address))
			return &table->ranges[next - 1];
	return NULL;
}

size_t range_table_memory(const struct range_table *table)
{
	return table->capacity * sizeof(*table->ranges);
}

void range_table_clear(struct range_table *table)
{
	free(table->ranges);
	*table = (struct range_table){ 0 };
}
