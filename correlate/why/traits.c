#include "correlate/why/traits.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/hash.h"
#include "correlate/wait_kind.h"
#include "correlate/why/patterns.h"

/* When a cache has this many entries it starts again. */
#define CACHED_MAX (1 << 18)

union entry {
	enum call_class call;
	enum file_class file;
	enum futex_class futex;
	struct frame_traits frame;
	struct stack_traits stack;
};

static const char string_sql[] = "SELECT text FROM string WHERE id = ?";

void traits_open(struct traits *traits, struct store *store)
{
	*traits = (struct traits){ .store = store, .callstacks = callstacks_new(store->db) };
	if (traits->callstacks)
		callstacks_show_interpreter(traits->callstacks);
	else
		store_fail(store, -ENOMEM);
}

void traits_close(struct traits *traits)
{
	callstacks_free(traits->callstacks);
	key_map_clear(&traits->calls, free);
	key_map_clear(&traits->files, free);
	key_map_clear(&traits->places, free);
	key_map_clear(&traits->stacks, free);
	key_map_clear(&traits->futexes, free);
}

static union entry remember(struct traits *traits, struct key_map *cache, uint64_t key,
			    union entry entry)
{
	if (cache->count >= CACHED_MAX)
		key_map_clear(cache, free);

	union entry *const stored = key_map_put_new(cache, key, sizeof(*stored));

	if (stored)
		*stored = entry;
	else
		store_fail(traits->store, -ENOMEM);
	return entry;
}

/* For a caller that cleared errno. fnmatch() allocates, and can report a failure as no match. */
static union entry checked_match(struct traits *traits, union entry entry)
{
	if (errno == ENOMEM)
		store_fail(traits->store, -ENOMEM);
	return entry;
}

enum call_class traits_of_call(struct traits *traits, int64_t name)
{
	const union entry *const known = key_map_get(&traits->calls, (uint64_t)name);

	if (known)
		return known->call;

	char *const text = store_query_text(traits->store, string_sql, CELLS(INTEGER(name)));

	errno = 0;

	const union entry entry =
		checked_match(traits, (union entry){ .call = patterns_of_call(text) });

	free(text);
	return remember(traits, &traits->calls, (uint64_t)name, entry).call;
}

enum file_class traits_of_file(struct traits *traits, int64_t file)
{
	const union entry *const known = key_map_get(&traits->files, (uint64_t)file);

	if (known)
		return known->file;

	char *const path = store_query_text(traits->store, "SELECT path FROM file WHERE id = ?",
					    CELLS(INTEGER(file)));

	errno = 0;

	const union entry entry =
		checked_match(traits, (union entry){ .file = patterns_of_file(path) });

	free(path);
	return remember(traits, &traits->files, (uint64_t)file, entry).file;
}

const struct callstack *traits_read_stack(struct traits *traits, int64_t stack)
{
	const struct callstack *frames = NULL;

	if (!traits->store->error)
		store_check(traits->store, callstacks_get(traits->callstacks,
							  stack ?: CALLSTACK_MISSING, &frames));
	return traits->store->error ? NULL : frames;
}

static struct frame_traits traits_of_frame(struct traits *traits, const struct place *frame)
{
	const union entry *const known = key_map_get(&traits->places, frame->id);

	if (known)
		return known->frame;
	errno = 0;

	const union entry entry =
		checked_match(traits, (union entry){ .frame = patterns_of_frame(frame) });

	return remember(traits, &traits->places, frame->id, entry).frame;
}

static struct stack_traits combine(struct traits *traits, const struct callstack *stack)
{
	struct stack_traits combined = { 0 };
	bool is_innermost = true;

	for (size_t depth = 0; depth < stack->depth; depth++) {
		const struct place *const frame = stack->frames[depth];
		const struct frame_traits own = traits_of_frame(traits, frame);

		combined.flags |= own.anywhere | (is_innermost ? own.innermost : 0);
		is_innermost &= frame->owner <= OWNER_C_LIBRARY;
		if (frame->kind != PLACE_KERNEL)
			combined.site = hash_number(combined.site ^ frame->id) | 1;
	}
	return combined;
}

struct stack_traits traits_of_stack(struct traits *traits, int64_t stack)
{
	const union entry *const known = key_map_get(&traits->stacks, (uint64_t)stack);

	if (known)
		return known->stack;

	const struct callstack *const frames = stack ? traits_read_stack(traits, stack) : NULL;
	union entry entry = { .stack = { 0 } };

	if (frames)
		entry.stack = combine(traits, frames);
	return remember(traits, &traits->stacks, (uint64_t)stack, entry).stack;
}

static enum futex_class classify_futex(const char *function, const struct callstack *stack)
{
	const char *const kind = wait_kind_of(function, stack);

	if (strcmp(kind, "gil") == 0)
		return FUTEX_GIL;
	if (strcmp(kind, "mutex") == 0 || strcmp(kind, "rwlock") == 0 || strcmp(kind, "libc") == 0)
		return FUTEX_LOCK;
	if (strcmp(kind, "python-lock") != 0)
		return FUTEX_SIGNAL;
	/* The standard library also makes its queues and events of locks. */
	for (size_t depth = 0; depth < stack->depth; depth++) {
		if (stack->frames[depth]->kind == PLACE_PYTHON)
			return stack->frames[depth]->owner >= OWNER_PACKAGE ||
					       strstr(stack->frames[depth]->file ?: "", "/logging/")
				       ? FUTEX_PYTHON_LOCK
				       : FUTEX_SIGNAL;
	}
	return FUTEX_SIGNAL;
}

enum futex_class traits_of_futex(struct traits *traits, int64_t function, int64_t stack)
{
	const uint64_t key = (uint64_t)function << 32 ^ (uint64_t)stack;
	const union entry *const known = key_map_get(&traits->futexes, key);

	if (known)
		return known->futex;

	char *const name = store_query_text(traits->store, string_sql, CELLS(INTEGER(function)));
	const struct callstack *const frames = traits_read_stack(traits, stack);
	const union entry entry = { .futex = frames ? classify_futex(name, frames) : FUTEX_SIGNAL };

	free(name);
	return remember(traits, &traits->futexes, key, entry).futex;
}
