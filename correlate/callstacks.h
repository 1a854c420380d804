/*
 * A trace's stacks as reports show them, read on demand through a cache of bounded size. Where a
 * stack has Python frames, those stand for the interpreter's own, which are left out.
 */
#ifndef CORRELATE_CALLSTACKS_H
#define CORRELATE_CALLSTACKS_H

#include <sqlite3.h>
#include <stddef.h>

#include "correlate/places.h"

/* Stands for a stack_id that is NULL. */
#define CALLSTACK_MISSING INT64_MIN

/* Never empty: a stack that is missing has one frame, which says so. */
struct callstack {
	size_t depth;
	const struct place *frames[]; /* innermost first */
};

struct callstacks;

/* NULL if memory ran out. Free it before the connection is closed. */
struct callstacks *callstacks_new(sqlite3 *db);
void callstacks_free(struct callstacks *callstacks);

/* Keeps the interpreter's frames. Call it before the first stack is read. */
void callstacks_show_interpreter(struct callstacks *callstacks);

struct places *callstacks_places(const struct callstacks *callstacks);

/* The stack lasts until the next call. Returns an SQLite result code. */
int callstacks_get(struct callstacks *callstacks, int64_t id, const struct callstack **stack);

/* The frame at callstack_symbol(), mostly without reading the rest. Returns an SQLite code. */
int callstacks_innermost(struct callstacks *callstacks, int64_t id, const struct place **frame);

/* The depth of the innermost frame that was not inlined, which is the one that perf names. */
size_t callstack_symbol(const struct callstack *stack);

/* The depth of the frame that called the C library's `function`, which may be NULL. */
size_t callstack_caller(const struct callstack *stack, const char *function);

/* The same, but past the language's standard library if the program's own code called that. */
size_t callstack_site(const struct callstack *stack, const char *function);

/* The nearest that the stack has to a line of the user's own. NULL if it names no such place. */
const struct place *callstack_own_place(const struct callstack *stack);

/* The innermost Python frame, of the user's own files if it has one. NULL if there is none. */
const struct place *callstack_python(const struct callstack *stack);

#endif
