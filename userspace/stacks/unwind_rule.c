#include "userspace/stacks/unwind_rule.h"

#include <dwarf.h>
#include <stdlib.h>

#define OPERATIONS_MAX 128

/* Where a value comes from. Nearly all are the first two kinds, which need no evaluator. */
struct recipe {
	enum {
		REGISTER_PLUS_OFFSET, /* for the CFA only */
		SAVED_AT_CFA_OFFSET,
		SAVED_AT_EXPRESSION,
		VALUE_OF_EXPRESSION,
	} __attribute__((packed)) kind;
	uint8_t number; /* of the register that it restores, or that the CFA counts from */
	uint8_t first_operation;
	uint8_t operation_count;
	int32_t offset;
};

/* The operations follow the recipes. A register without a recipe keeps its value. */
struct unwind_rule {
	struct recipe cfa;
	uint8_t return_register;
	uint8_t recipe_count;
	uint8_t operation_count;
	bool outermost;
	bool signal_frame;
	_Alignas(Dwarf_Op) struct recipe recipes[];
};

struct draft {
	struct recipe recipes[REGISTER_COUNT];
	Dwarf_Op operations[OPERATIONS_MAX];
};

static bool fits_offset(uint64_t number)
{
	return (int64_t)number == (int32_t)number;
}

static bool add_expression(struct unwind_rule *rule, struct draft *draft, struct recipe *recipe,
			   const Dwarf_Op *operations, size_t count)
{
	if (count > (size_t)(OPERATIONS_MAX - rule->operation_count))
		return false;
	recipe->first_operation = rule->operation_count;
	recipe->operation_count = (uint8_t)count;
	memcpy(draft->operations + rule->operation_count, operations, count * sizeof(*operations));
	rule->operation_count += (uint8_t)count;
	return true;
}

static bool compile_cfa(struct unwind_rule *rule, struct draft *draft, Dwarf_Frame *row)
{
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_frame_cfa(row, &operations, &count) || !count)
		return false;
	if (count == 1 && operations->atom == DW_OP_bregx && operations->number < REGISTER_COUNT &&
	    fits_offset(operations->number2)) {
		rule->cfa = (struct recipe){ .kind = REGISTER_PLUS_OFFSET,
					     .number = (uint8_t)operations->number,
					     .offset = (int32_t)operations->number2 };
		return true;
	}
	rule->cfa.kind = VALUE_OF_EXPRESSION;
	return add_expression(rule, draft, &rule->cfa, operations, count);
}

static bool compile_register(struct unwind_rule *rule, struct draft *draft, Dwarf_Frame *row,
			     uint8_t number)
{
	Dwarf_Op room[3];
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_frame_register(row, number, room, &operations, &count))
		return false;
	/* Other undefined registers count as kept, since libdw's defaults leave out rbx. */
	if (!count) {
		rule->outermost |= operations && number == rule->return_register;
		return true;
	}

	const bool from_cfa = count == 2 && operations[0].atom == DW_OP_call_frame_cfa;
	const Dwarf_Op *const last = &operations[count - 1];

	if (from_cfa && last->atom == DW_OP_stack_value && number == REGISTER_SP)
		return true; /* every rule does that */

	struct recipe *const recipe = &draft->recipes[rule->recipe_count++];

	*recipe = (struct recipe){ .kind = SAVED_AT_EXPRESSION, .number = number };
	if (from_cfa && last->atom == DW_OP_plus_uconst && fits_offset(last->number)) {
		recipe->kind = SAVED_AT_CFA_OFFSET;
		recipe->offset = (int32_t)last->number;
		return true;
	}
	if (last->atom == DW_OP_stack_value || last->atom == DW_OP_regx)
		recipe->kind = VALUE_OF_EXPRESSION;
	return add_expression(rule, draft, recipe, operations, count);
}

size_t unwind_rule_memory(const struct unwind_rule *rule)
{
	return sizeof(*rule) + rule->recipe_count * sizeof(struct recipe) +
	       rule->operation_count * sizeof(Dwarf_Op);
}

struct unwind_rule *unwind_rule_compile(Dwarf_Frame *row)
{
	struct unwind_rule head = { 0 };
	struct draft draft;
	const int return_register = dwarf_frame_info(row, NULL, NULL, &head.signal_frame);

	if (return_register < 0 || return_register >= REGISTER_COUNT ||
	    !compile_cfa(&head, &draft, row))
		return NULL;
	head.return_register = (uint8_t)return_register;
	for (unsigned int number = 0; number < REGISTER_COUNT; number++)
		if (!compile_register(&head, &draft, row, (uint8_t)number))
			return NULL;

	struct unwind_rule *const rule = malloc(unwind_rule_memory(&head));

	if (!rule)
		return NULL;
	*rule = head;
	memcpy(rule->recipes, draft.recipes, head.recipe_count * sizeof(struct recipe));
	memcpy(rule->recipes + head.recipe_count, draft.operations,
	       head.operation_count * sizeof(Dwarf_Op));
	return rule;
}

static inline bool follow(const struct unwind_rule *rule, const struct recipe *recipe,
			  const struct expression_context *context, uint64_t *value)
{
	if (recipe->kind == SAVED_AT_CFA_OFFSET)
		return stack_copy_read(context->stack, context->cfa + (uint64_t)recipe->offset,
				       value);
	if (recipe->kind == REGISTER_PLUS_OFFSET) {
		*value = context->registers->value[recipe->number] + (uint64_t)recipe->offset;
		return true;
	}

	const Dwarf_Op *const operations = (const void *)(rule->recipes + rule->recipe_count);
	uint64_t result;

	if (!expression_evaluate(operations + recipe->first_operation, recipe->operation_count,
				 context, &result))
		return false;
	if (recipe->kind == SAVED_AT_EXPRESSION)
		return stack_copy_read(context->stack, result, value);
	*value = result;
	return true;
}

static enum unwind_step return_to(struct registers *registers, uint64_t saved)
{
	registers->pc = machine_code_address(saved);
	return registers->pc ? UNWIND_TO_CALLER : UNWIND_OUTERMOST;
}

enum unwind_step unwind_rule_apply(const struct unwind_rule *rule, const struct stack_copy *stack,
				   struct registers *registers)
{
	struct expression_context context = { .registers = registers, .stack = stack };
	const uint64_t callee_sp = registers->value[REGISTER_SP];
	const uint64_t callee_pc = registers->pc;
	uint64_t restored[REGISTER_COUNT];

	if (rule->outermost)
		return UNWIND_OUTERMOST;
	if (!follow(rule, &rule->cfa, &context, &context.cfa))
		return UNWIND_FAILED;
	for (size_t i = 0; i < rule->recipe_count; i++) {
		const struct recipe *const recipe = &rule->recipes[i];

		/* In an epilogue a slot may lie below the copy: the register was just popped. */
		restored[i] = registers->value[recipe->number];
		if (!follow(rule, recipe, &context, &restored[i]) &&
		    recipe->number == rule->return_register)
			return UNWIND_FAILED;
	}
	registers->value[REGISTER_SP] = context.cfa;
	for (size_t i = 0; i < rule->recipe_count; i++)
		registers->value[rule->recipes[i].number] = restored[i];

	const enum unwind_step step = return_to(registers, registers->value[rule->return_register]);
	const uint64_t sp = registers->value[REGISTER_SP];

	/* A handler may have had a stack of its own. Any other caller lies further up. */
	if (rule->signal_frame)
		return UNWIND_TO_INTERRUPTED;
	return sp > callee_sp || (sp == callee_sp && registers->pc != callee_pc) ? step
										 : UNWIND_FAILED;
}

enum unwind_step unwind_by_frame_pointer(const struct stack_copy *stack,
					 struct registers *registers)
{
	uint64_t *const value = registers->value;
	const uint64_t record = value[REGISTER_FP];

	if (record < value[REGISTER_SP] || record % sizeof(uint64_t) ||
	    !stack_copy_read(stack, record, &value[REGISTER_FP]) ||
	    !stack_copy_read(stack, record + sizeof(uint64_t), &value[REGISTER_RETURN]))
		return UNWIND_FAILED;
	value[REGISTER_SP] = record + 2 * sizeof(uint64_t);
	/* The register may have held anything, so a zero here proves no end. */
	return return_to(registers, value[REGISTER_RETURN]) == UNWIND_TO_CALLER ? UNWIND_TO_CALLER
										: UNWIND_FAILED;
}

enum unwind_step unwind_as_leaf(const struct stack_copy *stack, struct registers *registers)
{
	uint64_t *const value = registers->value;

	if (MACHINE_CALL_PUSHES) {
		if (!stack_copy_read(stack, value[REGISTER_SP], &value[REGISTER_RETURN]))
			return UNWIND_FAILED;
		value[REGISTER_SP] += sizeof(uint64_t);
	}
	return return_to(registers, value[REGISTER_RETURN]);
}
