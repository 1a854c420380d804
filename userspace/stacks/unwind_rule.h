/* How to get from one instruction's frame to its caller's: a row of CFI, made quick to apply. */
#ifndef USERSPACE_STACKS_UNWIND_RULE_H
#define USERSPACE_STACKS_UNWIND_RULE_H

#include "userspace/stacks/expression.h"

enum unwind_step {
	UNWIND_FAILED,
	UNWIND_OUTERMOST,
	UNWIND_TO_CALLER,      /* the pc is now a return address */
	UNWIND_TO_INTERRUPTED, /* the pc is now where a signal struck */
};

struct unwind_rule;

/* NULL if the row is unusable. The rule needs nothing of libdw's, and is released by free(). */
struct unwind_rule *unwind_rule_compile(Dwarf_Frame *row);
size_t unwind_rule_memory(const struct unwind_rule *rule);

/* These turn a frame's registers into its caller's. After a failure the registers are useless. */
enum unwind_step unwind_rule_apply(const struct unwind_rule *rule, const struct stack_copy *stack,
				   struct registers *registers);
/* For code without CFI, which has either set up a frame pointer or not touched the stack at all. */
enum unwind_step unwind_by_frame_pointer(const struct stack_copy *stack,
					 struct registers *registers);
enum unwind_step unwind_as_leaf(const struct stack_copy *stack, struct registers *registers);

#endif
