/* A file's call frame information: .eh_frame, and .debug_frame for what that leaves out. */
#ifndef USERSPACE_STACKS_CFI_H
#define USERSPACE_STACKS_CFI_H

#include "userspace/stacks/pinned_file.h"
#include "userspace/stacks/range_table.h"
#include "userspace/stacks/unwind_rule.h"

struct cfi;

/* `debug_file` may be NULL. Returns NULL only if memory ran out. */
struct cfi *cfi_load(struct pinned_file *file, struct pinned_file *debug_file);
void cfi_free(struct cfi *cfi);
size_t cfi_memory(const struct cfi *cfi);

/* A new rule, or NULL if none covers the address. */
struct unwind_rule *cfi_rule(struct cfi *cfi, uint64_t address);

/* From the last function start up to `address` to the next one, for files without symbols. */
bool cfi_function(const struct cfi *cfi, uint64_t address, struct range *function);

#endif
