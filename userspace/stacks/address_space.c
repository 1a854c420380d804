#include "userspace/stacks/address_space.h"

#include <stdlib.h>

/* A JIT may remap without end, and the past is searched one by one. */
#define PAST_REGIONS_MAX    4096
#define PRESENT_REGIONS_MAX 65536

/* Without memory the region is left out, and its frames unnamed. */
static void insert(struct region_list *list, size_t index, const struct region *region)
{
	if (list->count == list->capacity) {
		const size_t capacity = list->capacity + list->capacity / 2 + 8;
		struct region *const regions =
			reallocarray(list->regions, capacity, sizeof(*regions));

		if (!regions)
			return;
		list->regions = regions;
		list->capacity = capacity;
	}
	memmove(list->regions + index + 1, list->regions + index,
		(list->count++ - index) * sizeof(*region));
	list->regions[index] = *region;
	module_hold(region->module);
}

static void remove_range(struct region_list *list, size_t first, size_t count)
{
	if (!count)
		return;
	for (size_t i = first; i < first + count; i++)
		module_release(list->regions[i].module);
	list->count -= count;
	memmove(list->regions + first, list->regions + first + count,
		(list->count - first) * sizeof(*list->regions));
}

static size_t first_ending_after(const struct region_list *list, uint64_t address)
{
	size_t low = 0;

	for (size_t high = list->count; low < high;) {
		const size_t middle = low + (high - low) / 2;

		if (list->regions[middle].mapping.end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void remember(struct address_space *space, struct region region, uint64_t time)
{
	if (space->past.count == PAST_REGIONS_MAX)
		remove_range(&space->past, 0, PAST_REGIONS_MAX / 2);
	region.until = time;
	insert(&space->past, space->past.count, &region);
}

/* Cuts a hole, and returns the index where a region that fills it belongs. */
static size_t unmap(struct address_space *space, uint64_t start, uint64_t end, uint64_t time)
{
	struct region_list *const present = &space->present;
	const size_t first = first_ending_after(present, start);
	size_t count = 0;

	for (; first + count < present->count; count++) {
		if (present->regions[first + count].mapping.start >= end)
			break;
		remember(space, present->regions[first + count], time);
	}
	if (!count)
		return first;

	struct region below = present->regions[first];
	struct region above = present->regions[first + count - 1];

	/* Modules are freed only at a tick, so these two survive the moment without a reference. */
	remove_range(present, first, count);
	if (above.mapping.end > end) {
		above.mapping.offset += end - above.mapping.start;
		above.mapping.start = end;
		insert(present, first, &above);
	}
	if (below.mapping.start < start) {
		below.mapping.end = start;
		insert(present, first, &below);
	}
	return first_ending_after(present, start);
}

void address_space_map(struct address_space *space, const struct native_mapping *mapping,
		       struct module *module, uint64_t time)
{
	struct region region = { .mapping = *mapping, .module = module, .since = time };

	if (mapping->start >= mapping->end)
		return;
	region.mapping.path = module ? module_path(module) : NULL;

	const size_t index = unmap(space, mapping->start, mapping->end, time);

	if (space->present.count < PRESENT_REGIONS_MAX)
		insert(&space->present, index, &region);
}

void address_space_unmap_all(struct address_space *space, uint64_t time)
{
	unmap(space, 0, UINT64_MAX, time);
}

void address_space_inherit(struct address_space *space, const struct address_space *parent)
{
	for (size_t i = 0; i < parent->present.count; i++)
		insert(&space->present, space->present.count, &parent->present.regions[i]);
}

void address_space_forget(struct address_space *space, uint64_t time)
{
	size_t count = 0;

	while (count < space->past.count && space->past.regions[count].until <= time)
		count++;
	remove_range(&space->past, 0, count);
}

static void clear_list(struct region_list *list)
{
	remove_range(list, 0, list->count);
	free(list->regions);
	*list = (struct region_list){ 0 };
}

void address_space_clear(struct address_space *space)
{
	clear_list(&space->present);
	clear_list(&space->past);
}

const struct region *address_space_find(const struct address_space *space, uint64_t address,
					uint64_t time)
{
	const size_t index = first_ending_after(&space->present, address);

	if (index < space->present.count) {
		const struct region *const region = &space->present.regions[index];

		if (region->mapping.start <= address && region->since <= time)
			return region;
	}
	/* They are in the order in which they went. */
	for (size_t i = space->past.count; i && space->past.regions[i - 1].until > time; i--) {
		const struct region *const region = &space->past.regions[i - 1];

		if (region->mapping.start <= address && address < region->mapping.end &&
		    region->since <= time)
			return region;
	}
	return NULL;
}
