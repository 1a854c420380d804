/* Places in code. Each is stored once, so two are the same if their pointers or ids are. */
#ifndef CORRELATE_PLACES_H
#define CORRELATE_PLACES_H

#include <stdbool.h>
#include <stdint.h>

/* Numbered as frames are in the timeline. */
enum place_kind {
	PLACE_NATIVE,
	PLACE_KERNEL,
	PLACE_PYTHON,
	PLACE_TRUNCATED,
};

/* Whose code a place is, from the furthest from the user to the nearest. */
enum place_owner {
	OWNER_KERNEL,
	OWNER_C_LIBRARY,
	OWNER_INTERPRETER,
	OWNER_PRIMITIVES,       /* what a language builds its waits from, such as threading.py */
	OWNER_STANDARD_LIBRARY, /* the rest of Python's */
	OWNER_PACKAGE,          /* installed for Python */
	OWNER_PROGRAM,
};

/* Unknown is NULL, or 0. */
struct place {
	enum place_kind kind;
	const char *name; /* the function, or else what stands for it, such as its address */
	bool is_nameless;
	bool is_inlined;
	const char *module;
	const char *file;
	int64_t line;

	/* Worked out by places_add(). */
	uint32_t id;
	enum place_owner owner;
};

/* The Python frame that the recorder adds to the stack of a thread that is collecting. */
#define PLACE_COLLECTOR "[garbage collector]"

struct places;

struct places *places_new(void);
void places_free(struct places *places);

/* The stored place that equals `wanted`. It lives as long as `places`. NULL if memory ran out. */
const struct place *places_add(struct places *places, const struct place *wanted);

enum place_part {
	PART_MODULE = 1 << 0, /* of a Python function, its source file */
	PART_SYMBOL = 1 << 1,
	PART_SOURCE = 1 << 2,
};

/* Likewise, a stored place with only some of the parts of another. */
const struct place *places_coarsen(struct places *places, const struct place *place, int parts);

/* NULL if there is none of that id. */
const struct place *places_find(const struct places *places, int64_t id);

bool place_is_collector(const struct place *place);

/* As in `stack_frames`. */
const char *place_kind_name(enum place_kind kind);

/* What follows a path's last slash. */
const char *place_file_name(const char *path);

#endif
