/* Files, lines and inlined calls from DWARF. A unit is decoded when it is first needed. */
#ifndef USERSPACE_STACKS_SOURCE_LINES_H
#define USERSPACE_STACKS_SOURCE_LINES_H

#include "userspace/stacks/pinned_file.h"

#define SOURCE_PLACES_MAX 16

/* The strings last as long as the table. NULL is unknown. */
struct source_place {
	const char *function;  /* mangled, if the language does that */
	const char *directory; /* where it was compiled, if `file` is relative to that */
	const char *file;
	uint32_t line;
};

struct source_lines;

/* NULL if the file has no DWARF, or more than `memory_max` of it. */
struct source_lines *source_lines_load(struct pinned_file *file, size_t memory_max);
void source_lines_free(struct source_lines *lines);
size_t source_lines_memory(const struct source_lines *lines);

/*
 * Fills in the inlined functions at an address, innermost first, and last the function that holds
 * them. Returns how many places that makes, at least one. `lines` may be NULL.
 */
size_t source_lines_at(struct source_lines *lines, uint64_t address,
		       struct source_place places[SOURCE_PLACES_MAX]);

#endif
