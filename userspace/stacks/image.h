/*
 * An executable or library, with its debug file. Each of its tables is loaded by the first question
 * that needs it. Addresses are the linker's.
 */
#ifndef USERSPACE_STACKS_IMAGE_H
#define USERSPACE_STACKS_IMAGE_H

#include "userspace/stacks/cfi.h"
#include "userspace/stacks/source_lines.h"
#include "userspace/stacks/symbols.h"

struct image;

/* Takes over `file`, even if it fails. Returns 0, -ENOEXEC for a file that is not ELF, or worse. */
int image_open(struct image **result, struct file_pool *pool, struct pinned_file *file,
	       const struct file_source *source);
void image_close(struct image *image);

struct pinned_file *image_file(const struct image *image);
size_t image_memory(const struct image *image);
void image_drop_tables(struct image *image);

uint64_t image_entry_point(const struct image *image);

/* What turns the file offsets of a mapping of code into addresses. False if it holds no code. */
bool image_code_shift(const struct image *image, uint64_t offset, uint64_t size, uint64_t *shift);

/* Reads what the file holds for an address. */
bool image_read(struct image *image, uint64_t address, void *bytes, size_t size);

/* A new rule, or NULL. */
struct unwind_rule *image_rule(struct image *image, uint64_t address);

/* The extent of the function at an address, by its CFI. */
bool image_function(struct image *image, uint64_t address, struct range *function);
bool image_symbol(struct image *image, uint64_t address, struct symbol *symbol);

/* As source_lines_at(). DWARF that is not loaded yet may take up to `memory_max`. */
size_t image_places(struct image *image, uint64_t address, size_t memory_max,
		    struct source_place places[SOURCE_PLACES_MAX]);

/* The symbol that a branch reaches through the GOT, or through the PLT. */
bool image_import(struct image *image, struct branch branch, struct symbol *symbol);

/* An exported symbol's address and size, or NULL. The answer is remembered. */
const struct range *image_export(struct image *image, const char *name);

/* Whether the address is in the part of a static executable that came from the C library. */
bool image_in_static_libc(struct image *image, uint64_t address);

#endif
