/* One copy of each string. All zeros is an empty pool. */
#ifndef USERSPACE_STACKS_STRING_POOL_H
#define USERSPACE_STACKS_STRING_POOL_H

#include "correlate/key_map.h"

struct string_pool {
	struct key_map strings;
	size_t memory;
};

/* The copy lasts until the pool is cleared. NULL for NULL, or if memory ran out. */
const char *string_pool_add(struct string_pool *pool, const char *text);
void string_pool_clear(struct string_pool *pool);

#endif
