/* Finds the file that a binary's symbols and DWARF were moved to, where gdb would look on disk. */
#ifndef USERSPACE_STACKS_DEBUG_FILE_H
#define USERSPACE_STACKS_DEBUG_FILE_H

#include <libelf.h>

#include "userspace/stacks/pinned_file.h"

/* NULL unless one has the binary's build id or, for a binary without, its link's checksum. */
struct pinned_file *debug_file_open(struct file_pool *pool, Elf *binary,
				    const struct file_source *source);

#endif
