/*
 * libelf and libdw over a pinned file. libelf keeps each section that it has read until the handle
 * ends, so every table takes a handle of its own, and checks a section's size before asking for it.
 */
#ifndef USERSPACE_STACKS_ELF_READER_H
#define USERSPACE_STACKS_ELF_READER_H

#include <elfutils/libdw.h>
#include <gelf.h>

#include "userspace/stacks/pinned_file.h"

/* NULL unless the file is ELF, and for this machine. End it with elf_end(). */
Elf *elf_reader_begin(struct pinned_file *file);

/* Ends the reading, and keeps what was read. False if the file changed meanwhile. */
bool elf_reader_finish(Elf *elf, struct pinned_file *file);

/* The first section of that type, or of that name and with contents; or NULL. */
Elf_Scn *elf_reader_section_of_type(Elf *elf, uint32_t type, GElf_Shdr *header);
Elf_Scn *elf_reader_section_named(Elf *elf, const char *name, GElf_Shdr *header);

/* Reads a whole section. NULL if it is compressed, or too large to hold. */
Elf_Data *elf_reader_data(Elf_Scn *section);

struct elf_dwarf {
	Elf *elf;
	Dwarf *dwarf;
	size_t memory;
};

/*
 * Loads only the sections in `names`, which ends with NULL. False if they are not there, would
 * take more than `memory_max`, or would take too long to decompress.
 */
bool elf_dwarf_begin(struct elf_dwarf *dwarf, struct pinned_file *file, const char *const *names,
		     size_t memory_max);
void elf_dwarf_end(struct elf_dwarf *dwarf);

#endif
