/* Open addressing with linear probing, at most half full. Removal leaves no tombstones. */
#include "correlate/key_map.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/hash.h"

#define FIRST_CAPACITY 16

struct key_map_entry {
	uint64_t key;
	void *value; /* NULL in a free entry */
};

/* The key's entry, or the free one where it belongs. */
static size_t find(const struct key_map *map, uint64_t key)
{
	const size_t mask = map->capacity - 1;
	size_t index = hash_number(key) & mask;

	while (map->entries[index].value && map->entries[index].key != key)
		index = (index + 1) & mask;
	return index;
}

static int grow(struct key_map *map)
{
	struct key_map grown = {
		.capacity = map->capacity ? 2 * map->capacity : FIRST_CAPACITY,
		.count = map->count,
	};

	grown.entries = calloc(grown.capacity, sizeof(*grown.entries));
	if (!grown.entries)
		return -ENOMEM;
	for (size_t i = 0; i < map->capacity; i++) {
		if (map->entries[i].value)
			grown.entries[find(&grown, map->entries[i].key)] = map->entries[i];
	}
	free(map->entries);
	*map = grown;
	return 0;
}

void *key_map_get(const struct key_map *map, uint64_t key)
{
	return map->count ? map->entries[find(map, key)].value : NULL;
}

int key_map_put(struct key_map *map, uint64_t key, void *value)
{
	if (2 * (map->count + 1) > map->capacity && grow(map))
		return -ENOMEM;

	struct key_map_entry *const entry = &map->entries[find(map, key)];

	map->count += !entry->value;
	*entry = (struct key_map_entry){ key, value };
	return 0;
}

void *key_map_put_new(struct key_map *map, uint64_t key, size_t size)
{
	void *const value = calloc(1, size);

	if (value && key_map_put(map, key, value) == 0)
		return value;
	free(value);
	return NULL;
}

/* Closes the hole with any later entry that had probed past it. */
static void remove_at(struct key_map *map, size_t hole)
{
	const size_t mask = map->capacity - 1;

	for (size_t next = (hole + 1) & mask; map->entries[next].value; next = (next + 1) & mask) {
		const size_t home = hash_number(map->entries[next].key) & mask;

		if (((next - home) & mask) >= ((next - hole) & mask)) {
			map->entries[hole] = map->entries[next];
			hole = next;
		}
	}
	map->entries[hole].value = NULL;
	map->count--;
}

void key_map_remove(struct key_map *map, uint64_t key)
{
	if (key_map_get(map, key))
		remove_at(map, find(map, key));
}

void key_map_filter(struct key_map *map, bool (*keep)(void *value, void *context), void *context)
{
	size_t start = 0;

	if (!map->count)
		return;
	/* No entry moves across a free one, so starting there visits none twice. */
	while (map->entries[start].value)
		start++;
	for (size_t step = 1; step < map->capacity; step++) {
		const size_t index = (start + step) & (map->capacity - 1);

		while (map->entries[index].value && !keep(map->entries[index].value, context))
			remove_at(map, index);
	}
}

void key_map_clear(struct key_map *map, void (*release)(void *value))
{
	for (size_t i = 0; release && i < map->capacity; i++) {
		if (map->entries[i].value)
			release(map->entries[i].value);
	}
	free(map->entries);
	*map = (struct key_map){ 0 };
}
