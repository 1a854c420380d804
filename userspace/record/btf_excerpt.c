#include "userspace/record/btf_excerpt.h"

#include <bpf/btf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/hash.h"
#include "correlate/key_map.h"

struct excerpt {
	const struct btf *kernel;
	struct btf *copy;
	__u32 *copy_ids; /* by the kernel's id; 0 until the type is copied */
};

/* 0 for a type that no relocation can start from. A collision only adds a needless type. */
static uint64_t key_of(const struct btf *btf, __u32 id)
{
	const struct btf_type *const type = btf__type_by_id(btf, id);

	if (!type->name_off || !(btf_is_composite(type) || btf_is_any_enum(type)))
		return 0;

	const char *const name = btf__name_by_offset(btf, type->name_off);

	if (!name)
		return 0;

	const char *const flavour = strstr(name, "___");

	return hash_bytes(name, flavour ? (size_t)(flavour - name) : strlen(name)) | 1;
}

/* The copy still refers to other types by the kernel's ids. */
static int copy_type(struct excerpt *excerpt, __u32 id)
{
	if (id >= btf__type_cnt(excerpt->kernel))
		return -EINVAL;
	if (!id || excerpt->copy_ids[id])
		return 0;

	const int copy_id =
		btf__add_type(excerpt->copy, excerpt->kernel, btf__type_by_id(excerpt->kernel, id));

	if (copy_id < 0)
		return copy_id;
	excerpt->copy_ids[id] = (__u32)copy_id;
	return 0;
}

static int copy_namesakes(struct excerpt *excerpt, const struct btf *ours)
{
	struct key_map names = { 0 };
	int error = 0;

	for (__u32 id = 1; !error && id < btf__type_cnt(ours); id++) {
		const uint64_t key = key_of(ours, id);

		if (key)
			error = key_map_put(&names, key, excerpt);
	}
	for (__u32 id = 1; !error && id < btf__type_cnt(excerpt->kernel); id++) {
		const uint64_t key = key_of(excerpt->kernel, id);

		if (key && key_map_get(&names, key))
			error = copy_type(excerpt, id);
	}
	key_map_clear(&names, NULL);
	return error;
}

/* Where a type keeps the id of one of its parts, or NULL after the last. Adding a type moves it. */
static __u32 *find_part(struct btf *btf, __u32 id, unsigned int index)
{
	struct btf_type *const type = (struct btf_type *)btf__type_by_id(btf, id);

	if (btf_is_composite(type))
		return index < btf_vlen(type) ? &btf_members(type)[index].type : NULL;
	if (btf_is_array(type) && index < 2)
		return index ? &btf_array(type)->index_type : &btf_array(type)->type;
	if (btf_is_ptr(type) || btf_is_typedef(type) || btf_is_mod(type))
		return index ? NULL : &type->type;
	return NULL;
}

static int copy_parts(struct excerpt *excerpt, __u32 id)
{
	const bool is_pointer = btf_is_ptr(btf__type_by_id(excerpt->copy, id));
	const __u32 *place;

	for (unsigned int index = 0; (place = find_part(excerpt->copy, id, index)); index++) {
		const __u32 part = is_pointer ? 0 : *place;
		const int error = copy_type(excerpt, part);

		if (error)
			return error;
		*find_part(excerpt->copy, id, index) = excerpt->copy_ids[part];
	}
	return 0;
}

struct btf *btf_excerpt_new(const struct btf *kernel, const struct btf *ours)
{
	struct excerpt excerpt = { kernel, btf__new_empty(),
				   calloc(btf__type_cnt(kernel), sizeof(__u32)) };
	int error = excerpt.copy && excerpt.copy_ids ? copy_namesakes(&excerpt, ours) : -ENOMEM;

	/* The count grows as the parts are added, and so they get their turn. */
	for (__u32 id = 1; !error && id < btf__type_cnt(excerpt.copy); id++)
		error = copy_parts(&excerpt, id);
	free(excerpt.copy_ids);
	if (!error)
		return excerpt.copy;
	btf__free(excerpt.copy);
	return NULL;
}
