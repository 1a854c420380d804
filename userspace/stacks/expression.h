/* Evaluates the DWARF expressions that call frame information uses, over a copied stack. */
#ifndef USERSPACE_STACKS_EXPRESSION_H
#define USERSPACE_STACKS_EXPRESSION_H

#include <elfutils/libdw.h>
#include <string.h>

#include "userspace/stacks/machine.h"

struct stack_copy {
	uint64_t address;
	const unsigned char *bytes;
	size_t size;
};

/* False, with `word` untouched, if it lies outside the copy. */
static inline bool stack_copy_read(const struct stack_copy *stack, uint64_t address, uint64_t *word)
{
	const uint64_t offset = address - stack->address;

	if (offset >= stack->size || stack->size - offset < sizeof(*word))
		return false;
	memcpy(word, stack->bytes + offset, sizeof(*word));
	return true;
}

struct expression_context {
	const struct registers *registers;
	const struct stack_copy *stack;
	uint64_t cfa;
};

/* False if the expression is malformed, branches, or reads outside the copy. */
bool expression_evaluate(const Dwarf_Op *operations, size_t count,
			 const struct expression_context *context, uint64_t *result);

#endif
