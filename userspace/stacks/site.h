/* All that is known of one instruction of an image. It is worked out once, and then cached. */
#ifndef USERSPACE_STACKS_SITE_H
#define USERSPACE_STACKS_SITE_H

#include "userspace/stacks/frame.h"
#include "userspace/stacks/image.h"
#include "userspace/stacks/libc_names.h"
#include "userspace/stacks/string_pool.h"

/* Where a call instruction leads, if that may be the C library. */
struct callee {
	const char *symbol;   /* NULL if it is not known */
	const char *name;     /* as the source has it */
	uint64_t address;     /* in a static executable; otherwise 0, and the symbol is imported */
	bool after_tail_call; /* the call is to a function of the image's own, which jumps there */
};

struct site {
	struct unwind_rule *rule; /* NULL if there is no CFI */
	uint64_t address;
	uint64_t function_start;
	bool outermost;
	enum libc_part libc_part;
	bool libc_starter;
	const char *libc_name;  /* the public function that a frame here stands for, or NULL */
	const char *libc_guess; /* or else the one that it probably works for */
	bool callee_known;
	struct callee callee;
	size_t frame_count;
	struct frame frames[]; /* inlined functions, and last the one that holds them */
};

/* What the sites of an image share. */
struct site_context {
	struct image *image;
	const char *path;
	enum libc_part libc_part;
	struct string_pool strings;
};

/* NULL if memory ran out. DWARF that is not loaded yet may take up to `dwarf_memory_max`. */
struct site *site_new(struct site_context *context, uint64_t address, size_t dwarf_memory_max);
void site_free(struct site *site);
size_t site_memory(const struct site *site);

/* For a site that is the last byte of a call. */
const struct callee *site_callee(struct site_context *context, struct site *site);

#endif
