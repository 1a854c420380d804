#include "userspace/stacks/range_table.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>

#include "correlate/macros.h"

#define OVERLAPS_MAX 32
#define DIGIT_BITS   10
#define DIGIT_VALUES (1U << DIGIT_BITS)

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

/* Moves the ranges into the order of one digit of their starts, and keeps it among equals. */
static void sort_by_digit(const struct range *from, struct range *to, size_t count, int shift)
{
	size_t places[DIGIT_VALUES + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[(from[i].start >> shift) % DIGIT_VALUES + 1]++;
	for (size_t digit = 1; digit < DIGIT_VALUES; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[places[(from[i].start >> shift) % DIGIT_VALUES]++] = from[i];
}

/* Stacks pile up while a large library's symbols are sorted. False if memory ran out. */
static bool radix_sort_by_start(struct range_table *table)
{
	struct range *spare = reallocarray(NULL, table->count, sizeof(*spare));
	uint64_t differing = 0;

	if (!spare)
		return false;
	for (size_t i = 0; i < table->count; i++)
		differing |= table->ranges[i].start ^ table->ranges[0].start;
	for (int shift = 0; shift < 64 && differing >> shift; shift += DIGIT_BITS) {
		struct range *const unsorted = table->ranges;

		sort_by_digit(unsorted, spare, table->count, shift);
		table->ranges = spare;
		table->capacity = table->count;
		spare = unsorted;
	}
	free(spare);
	return true;
}

static void sort_equal_starts(struct range_table *table)
{
	struct range *const ranges = table->ranges;

	for (size_t first = 0, end = 1; first < table->count; first = end++) {
		while (end < table->count && ranges[end].start == ranges[first].start)
			end++;
		if (end - first > 1)
			qsort(ranges + first, end - first, sizeof(*ranges), compare_ranges);
	}
}

void range_table_sort(struct range_table *table)
{
	if (table->count > DIGIT_VALUES && radix_sort_by_start(table))
		sort_equal_starts(table);
	else if (table->count)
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
