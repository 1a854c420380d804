#include "userspace/stacks/expression.h"

#include <dwarf.h>

#define DEPTH_MAX 16

struct evaluation {
	const struct expression_context *context;
	uint64_t values[DEPTH_MAX];
	size_t depth;
};

static bool push(struct evaluation *state, uint64_t value)
{
	if (state->depth == DEPTH_MAX)
		return false;
	state->values[state->depth++] = value;
	return true;
}

static bool pop(struct evaluation *state, uint64_t *value)
{
	if (!state->depth)
		return false;
	*value = state->values[--state->depth];
	return true;
}

static bool push_register(struct evaluation *state, uint64_t number, uint64_t offset)
{
	return number < REGISTER_COUNT &&
	       push(state, state->context->registers->value[number] + offset);
}

static bool push_copy(struct evaluation *state, uint64_t below_top)
{
	return below_top < state->depth && push(state, state->values[state->depth - 1 - below_top]);
}

static bool apply_binary(struct evaluation *state, uint8_t atom, uint64_t a, uint64_t b)
{
	switch (atom) {
	case DW_OP_plus:
		return push(state, a + b);
	case DW_OP_minus:
		return push(state, a - b);
	case DW_OP_mul:
		return push(state, a * b);
	case DW_OP_and:
		return push(state, a & b);
	case DW_OP_or:
		return push(state, a | b);
	case DW_OP_xor:
		return push(state, a ^ b);
	case DW_OP_shl:
		return b < 64 && push(state, a << b);
	case DW_OP_shr:
		return b < 64 && push(state, a >> b);
	case DW_OP_eq:
		return push(state, a == b);
	case DW_OP_ne:
		return push(state, a != b);
	case DW_OP_lt:
		return push(state, (int64_t)a < (int64_t)b);
	case DW_OP_le:
		return push(state, (int64_t)a <= (int64_t)b);
	case DW_OP_gt:
		return push(state, (int64_t)a > (int64_t)b);
	case DW_OP_ge:
		return push(state, (int64_t)a >= (int64_t)b);
	case DW_OP_swap:
		return push(state, b) && push(state, a);
	default:
		return false;
	}
}

static bool apply(struct evaluation *state, const Dwarf_Op *operation)
{
	const uint8_t atom = operation->atom;
	uint64_t a;
	uint64_t b;

	switch (atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(state, (uint64_t)(atom - DW_OP_lit0));
	case DW_OP_const1u ... DW_OP_consts:
		return push(state, operation->number);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(state, (uint64_t)(atom - DW_OP_breg0), operation->number);
	case DW_OP_bregx:
		return push_register(state, operation->number, operation->number2);
	case DW_OP_regx:
		return push_register(state, operation->number, 0);
	case DW_OP_call_frame_cfa:
		return push(state, state->context->cfa);
	case DW_OP_dup:
		return push_copy(state, 0);
	case DW_OP_over:
		return push_copy(state, 1);
	case DW_OP_pick:
		return push_copy(state, operation->number);
	case DW_OP_drop:
		return pop(state, &a);
	case DW_OP_deref:
		return pop(state, &a) && stack_copy_read(state->context->stack, a, &b) &&
		       push(state, b);
	case DW_OP_plus_uconst:
		return pop(state, &a) && push(state, a + operation->number);
	case DW_OP_neg:
		return pop(state, &a) && push(state, -a);
	case DW_OP_not:
		return pop(state, &a) && push(state, ~a);
	case DW_OP_nop:
	case DW_OP_stack_value:
		return true;
	default:
		return pop(state, &b) && pop(state, &a) && apply_binary(state, atom, a, b);
	}
}

bool expression_evaluate(const Dwarf_Op *operations, size_t count,
			 const struct expression_context *context, uint64_t *result)
{
	struct evaluation state = { .context = context };

	for (size_t i = 0; i < count; i++)
		if (!apply(&state, &operations[i]))
			return false;
	return pop(&state, result);
}
