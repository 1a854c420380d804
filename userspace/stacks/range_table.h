/* Address ranges, each with a number. Add, sort, then find. All zeros is an empty table. */
#ifndef USERSPACE_STACKS_RANGE_TABLE_H
#define USERSPACE_STACKS_RANGE_TABLE_H

#include <stddef.h>
#include <stdint.h>

struct range {
	uint64_t start;
	uint32_t size;
	uint32_t value;
};

struct range_table {
	struct range *ranges;
	size_t count;
	size_t sorted; /* the rest were added since, and are searched one by one */
	size_t capacity;
};

/* Returns 0 or -ENOMEM. A range of 4 GB or more is cut short. */
int range_table_add(struct range_table *table, uint64_t start, uint64_t size, uint32_t value);
void range_table_sort(struct range_table *table);

/*
 * Visits the ranges that hold `address`: pass NULL, then the last result, until NULL comes back.
 * Sorted ones come innermost first. One that encloses dozens of others may be missed.
 */
const struct range *range_table_find(const struct range_table *table, uint64_t address,
				     const struct range *previous);

size_t range_table_memory(const struct range_table *table);
void range_table_clear(struct range_table *table);

#endif
