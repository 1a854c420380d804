#include "correlate/places.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/hash.h"
#include "correlate/key_map.h"
#include "correlate/macros.h"

struct places {
	struct key_map by_hash; /* after a collision, the next free key is taken */
	struct key_map by_id;   /* owns the places */
};

struct stored_place {
	struct place place;
	const struct place *coarse; /* what places_coarsen() last made of it */
	int coarse_parts;
	char texts[];
};

struct rule {
	const char *pattern;
	enum place_owner owner;
};

static const struct rule by_module_name[] = {
	{ "libc.so*", OWNER_C_LIBRARY },        { "libc-[0-9]*.so*", OWNER_C_LIBRARY },
	{ "libpthread[.-]*", OWNER_C_LIBRARY }, { "ld-*.so*", OWNER_C_LIBRARY },
	{ "\\[vdso]", OWNER_C_LIBRARY },        { "python", OWNER_INTERPRETER },
	{ "python[0-9]*", OWNER_INTERPRETER },  { "libpython[0-9]*", OWNER_INTERPRETER },
	{ "libstdc++.so*", OWNER_PRIMITIVES },  { "libc++.so*", OWNER_PRIMITIVES },
};

/* For Python's sources and extension modules. */
static const struct rule by_path[] = {
	{ "*-packages/*", OWNER_PACKAGE },
	{ "*/lib*/python3*/threading.py", OWNER_PRIMITIVES },
	{ "*/lib*/python3*/selectors.py", OWNER_PRIMITIVES },
	{ "*/lib*/python3*/*.so", OWNER_PRIMITIVES },
	{ "*/lib*/python3*/*", OWNER_STANDARD_LIBRARY },
	{ "<frozen *", OWNER_STANDARD_LIBRARY },
};

/* For what was inlined from the system's headers. */
static const struct rule by_source[] = {
	{ "*/include/c++/*", OWNER_PRIMITIVES },
	{ "/usr/include/*", OWNER_PRIMITIVES },
};

/* For libraries that were linked, or inlined, into the program. */
static const struct rule by_function[] = {
	{ "__pyx_*", OWNER_PROGRAM },   /* Cython */
	{ "__*_MOD_*", OWNER_PROGRAM }, /* Fortran */
	{ "void std::*", OWNER_PRIMITIVES }, { "__*", OWNER_C_LIBRARY },
	{ "_start", OWNER_C_LIBRARY },       { "clone", OWNER_C_LIBRARY },
	{ "clone3", OWNER_C_LIBRARY },       { "start_thread", OWNER_C_LIBRARY },
	{ "_IO_*", OWNER_C_LIBRARY },        { "pthread_*", OWNER_C_LIBRARY },
	{ "sem_*", OWNER_C_LIBRARY },        { "do_futex_wait*", OWNER_C_LIBRARY },
	{ "std::*", OWNER_PRIMITIVES },
};

static bool apply(const struct rule *rules, size_t count, const char *text, enum place_owner *owner)
{
	for (size_t i = 0; text && i < count; i++) {
		if (fnmatch(rules[i].pattern, text, 0) == 0) {
			*owner = rules[i].owner;
			return true;
		}
	}
	return false;
}

bool place_is_collector(const struct place *place)
{
	return place->kind == PLACE_PYTHON && place->name &&
	       strcmp(place->name, PLACE_COLLECTOR) == 0;
}

static enum place_owner find_owner(const struct place *place)
{
	enum place_owner owner = OWNER_PROGRAM;

	if (place->kind == PLACE_KERNEL)
		return OWNER_KERNEL;
	if (place_is_collector(place))
		return OWNER_PRIMITIVES;
	if (place->kind == PLACE_PYTHON)
		apply(by_path, ARRAY_SIZE(by_path), place->file, &owner);
	else if (!apply(by_module_name, ARRAY_SIZE(by_module_name), place_file_name(place->module),
			&owner) &&
		 !apply(by_path, ARRAY_SIZE(by_path), place->module, &owner) &&
		 !apply(by_function, ARRAY_SIZE(by_function), place->name, &owner))
		apply(by_source, ARRAY_SIZE(by_source), place->file, &owner);
	return owner;
}

struct places *places_new(void)
{
	return calloc(1, sizeof(struct places));
}

void places_free(struct places *places)
{
	if (!places)
		return;
	key_map_clear(&places->by_hash, NULL);
	key_map_clear(&places->by_id, free);
	free(places);
}

static size_t text_size(const char *text)
{
	return text ? strlen(text) + 1 : 0;
}

static uint64_t hash_place(const struct place *place)
{
	const char *const texts[] = { place->name, place->module, place->file };
	uint64_t hash = (uint64_t)place->line;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		hash = hash_number(hash ^ hash_bytes(texts[i], text_size(texts[i])));
	return hash;
}

static bool same_text(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_place(const struct place *a, const struct place *b)
{
	return a->kind == b->kind && a->line == b->line && a->is_nameless == b->is_nameless &&
	       a->is_inlined == b->is_inlined && same_text(a->name, b->name) &&
	       same_text(a->module, b->module) && same_text(a->file, b->file);
}

static const char *copy_text(char **cursor, const char *text)
{
	char *const copy = *cursor;

	if (!text)
		return NULL;
	*cursor = mempcpy(copy, text, text_size(text));
	return copy;
}

static const struct place *store(struct places *places, uint64_t key, const struct place *wanted)
{
	const uint32_t id = (uint32_t)places->by_id.count + 1;
	struct stored_place *const stored =
		key_map_put_new(&places->by_id, id,
				sizeof(*stored) + text_size(wanted->name) +
					text_size(wanted->module) + text_size(wanted->file));

	if (!stored)
		return NULL;

	struct place *const place = &stored->place;
	char *cursor = stored->texts;

	*place = *wanted;
	place->name = copy_text(&cursor, wanted->name);
	place->module = copy_text(&cursor, wanted->module);
	place->file = copy_text(&cursor, wanted->file);
	place->id = id;
	place->owner = find_owner(place);
	return key_map_put(&places->by_hash, key, place) ? NULL : place;
}

const struct place *places_add(struct places *places, const struct place *wanted)
{
	for (uint64_t key = hash_place(wanted);; key++) {
		const struct place *const found = key_map_get(&places->by_hash, key);

		if (!found)
			return store(places, key, wanted);
		if (same_place(found, wanted))
			return found;
	}
}

const struct place *places_coarsen(struct places *places, const struct place *place, int parts)
{
	struct stored_place *const stored = key_map_get(&places->by_id, place->id);
	struct place coarse = { 0 };

	if (stored->coarse && stored->coarse_parts == parts)
		return stored->coarse;
	if (parts & PART_SYMBOL)
		coarse.name = place->name;
	/* An address means nothing without its module. */
	if (parts & PART_MODULE || (parts & PART_SYMBOL && place->is_nameless))
		coarse.module = place->kind == PLACE_PYTHON ? place->file : place->module;
	if (parts & PART_SOURCE) {
		coarse.file = place->file;
		coarse.line = place->line;
	}
	stored->coarse = places_add(places, &coarse);
	stored->coarse_parts = parts;
	return stored->coarse;
}

const struct place *places_find(const struct places *places, int64_t id)
{
	return key_map_get(&places->by_id, (uint64_t)id);
}

const char *place_kind_name(enum place_kind kind)
{
	static const char *const names[] = {
		[PLACE_NATIVE] = "native",
		[PLACE_KERNEL] = "kernel",
		[PLACE_PYTHON] = "python",
		[PLACE_TRUNCATED] = "truncated",
	};

	return names[kind];
}

const char *place_file_name(const char *path)
{
	const char *const slash = path ? strrchr(path, '/') : NULL;

	return slash ? slash + 1 : path;
}
