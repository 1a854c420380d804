/* What one process has mapped as code, and what it had until lately. All zeros is empty. */
#ifndef USERSPACE_STACKS_ADDRESS_SPACE_H
#define USERSPACE_STACKS_ADDRESS_SPACE_H

#include "userspace/stacks/modules.h"

struct region {
	struct native_mapping mapping; /* the path is the module's */
	struct module *module;         /* NULL if anonymous */
	uint64_t since;
	uint64_t until; /* of a past region */
};

struct region_list {
	struct region *regions;
	size_t count;
	size_t capacity;
};

struct address_space {
	struct region_list present; /* sorted, and without overlaps */
	struct region_list past;
};

/* Replaces whatever was in that range. It takes a reference of its own to the module. */
void address_space_map(struct address_space *space, const struct native_mapping *mapping,
		       struct module *module, uint64_t time);
void address_space_unmap_all(struct address_space *space, uint64_t time);

/* Gives an empty space the regions that `parent` has now. */
void address_space_inherit(struct address_space *space, const struct address_space *parent);

/* Drops the regions that were gone by `time`. */
void address_space_forget(struct address_space *space, uint64_t time);
void address_space_clear(struct address_space *space);

/* The result lasts until the space next changes. UINT64_MAX is the present. */
const struct region *address_space_find(const struct address_space *space, uint64_t address,
					uint64_t time);

#endif
