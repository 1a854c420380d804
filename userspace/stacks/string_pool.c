#include "userspace/stacks/string_pool.h"

#include <stdlib.h>

#include "correlate/hash.h"

#define ENTRY_OVERHEAD 48 /* the map's and malloc's */

const char *string_pool_add(struct string_pool *pool, const char *text)
{
	if (!text)
		return NULL;

	const size_t size = strlen(text) + 1;
	uint64_t key = hash_bytes(text, size);
	char *copy;

	for (; (copy = key_map_get(&pool->strings, key)); key++)
		if (strcmp(copy, text) == 0)
			return copy;
	copy = key_map_put_new(&pool->strings, key, size);
	if (!copy)
		return NULL;
	pool->memory += size + ENTRY_OVERHEAD;
	return memcpy(copy, text, size);
}

void string_pool_clear(struct string_pool *pool)
{
	key_map_clear(&pool->strings, free);
	pool->memory = 0;
}
