/*
 * An ELF file's symbols. Only addresses are held: the names can be several times larger, and few
 * of them are ever wanted, so each is read when it is.
 */
#ifndef USERSPACE_STACKS_SYMBOLS_H
#define USERSPACE_STACKS_SYMBOLS_H

#include "userspace/stacks/pinned_file.h"

#define SYMBOL_NAME_SIZE 4096

struct symbol {
	uint64_t address;
	uint64_t size;
	bool global;
	char name[SYMBOL_NAME_SIZE]; /* mangled, without a version; cut short if need be */
};

struct symbols;

/* The functions in SHT_SYMTAB or SHT_DYNSYM. NULL if there are none. The file must outlast them. */
struct symbols *symbols_load_functions(struct pinned_file *file, uint32_t table_type);

/* The GOT's slots, each under the name of what the loader puts there. */
struct symbols *symbols_load_imports(struct pinned_file *file);

void symbols_free(struct symbols *symbols);
size_t symbols_memory(const struct symbols *symbols);

/* The symbol that covers an address, under its most public name. `symbols` may be NULL. */
bool symbols_at(const struct symbols *symbols, uint64_t address, struct symbol *symbol);

/* Reads through a whole table for the definition of `name`, and keeps nothing. */
bool symbols_search(struct pinned_file *file, uint32_t table_type, const char *name,
		    uint64_t *address, uint64_t *size);

#endif
