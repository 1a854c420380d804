/* A hash table from 64-bit keys to pointers, which it does not own. All zeros is an empty map. */
#ifndef CORRELATE_KEY_MAP_H
#define CORRELATE_KEY_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct key_map {
	struct key_map_entry *entries;
	size_t capacity;
	size_t count;
};

/* NULL if the key is absent. */
void *key_map_get(const struct key_map *map, uint64_t key);

/* Adds or replaces. `value` is not NULL. Returns 0 or -ENOMEM. */
int key_map_put(struct key_map *map, uint64_t key, void *value);

/* Adds a zeroed value of `size` bytes, which the caller will free(). NULL if memory ran out. */
void *key_map_put_new(struct key_map *map, uint64_t key, size_t size);

void key_map_remove(struct key_map *map, uint64_t key);

/* Visits each value once, and removes those for which `keep` says false. It may not use the map. */
void key_map_filter(struct key_map *map, bool (*keep)(void *value, void *context), void *context);

/* Passes each value to `release`, unless that is NULL, and leaves the map empty. */
void key_map_clear(struct key_map *map, void (*release)(void *value));

#endif
