#include "userspace/stacks/machine.h"

#include <string.h>

static const struct branch unknown_branch = { BRANCH_UNKNOWN, 0 };

#if defined(__x86_64__)

void machine_load_registers(struct registers *registers, const uint64_t *pt_regs)
{
	/* Where pt_regs has rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, and rip. */
	static const uint8_t words[REGISTER_COUNT] = { 10, 12, 11, 5, 13, 14, 4, 19, 9,
						       8,  7,  6,  3, 2,  1,  0, 16 };

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		registers->value[i] = pt_regs[words[i]];
	registers->pc = registers->value[REGISTER_RETURN];
}

uint64_t machine_code_address(uint64_t saved)
{
	return saved;
}

/* An operand counts from the end of its instruction. */
static uint64_t relative_to(uint64_t end, const uint8_t *operand)
{
	int32_t distance;

	memcpy(&distance, operand, sizeof(distance));
	return end + (uint64_t)distance;
}

struct branch machine_call_before(const uint8_t *code, uint64_t address)
{
	if (code[0] == 0xff && code[1] == 0x15) /* call *slot(%rip) */
		return (struct branch){ BRANCH_THROUGH_SLOT, relative_to(address, code + 2) };
	if (code[1] == 0xe8) /* call */
		return (struct branch){ BRANCH_DIRECT, relative_to(address, code + 2) };
	return unknown_branch;
}

struct branch machine_jump_at(const uint8_t *code, uint64_t address)
{
	if (code[0] == 0xff && code[1] == 0x25) /* jmp *slot(%rip) */
		return (struct branch){ BRANCH_THROUGH_SLOT, relative_to(address + 6, code + 2) };
	if (code[0] == 0xe9) /* jmp */
		return (struct branch){ BRANCH_DIRECT, relative_to(address + 5, code + 1) };
	return unknown_branch;
}

struct branch machine_stub_at(const uint8_t *code, uint64_t address)
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	size_t at = memcmp(code, endbr64, sizeof(endbr64)) ? 0 : sizeof(endbr64);

	if (code[at] == 0x41 && code[at + 1] == 0xbb) /* mov $index, %r11d, from mold */
		at += 6;
	else if (code[at] == 0xf2) /* bnd */
		at++;

	const struct branch jump = machine_jump_at(code + at, address + at);

	return jump.kind == BRANCH_THROUGH_SLOT ? jump : unknown_branch;
}

#else

void machine_load_registers(struct registers *registers, const uint64_t *pt_regs)
{
	memcpy(registers->value, pt_regs, sizeof(registers->value));
	registers->pc = pt_regs[REGISTER_COUNT];
}

uint64_t machine_code_address(uint64_t saved)
{
	return saved & ((UINT64_C(1) << 48) - 1);
}

static uint32_t instruction_at(const uint8_t *code)
{
	uint32_t instruction;

	memcpy(&instruction, code, sizeof(instruction));
	return instruction;
}

static uint64_t sign_extend(uint64_t field, unsigned int bits)
{
	const uint64_t sign = UINT64_C(1) << (bits - 1);

	return ((field & (2 * sign - 1)) ^ sign) - sign;
}

static struct branch immediate_branch(const uint8_t *code, uint64_t address, uint32_t opcode)
{
	const uint32_t instruction = instruction_at(code);

	if (instruction >> 26 != opcode)
		return unknown_branch;
	return (struct branch){ BRANCH_DIRECT, address + 4 * sign_extend(instruction, 26) };
}

struct branch machine_call_before(const uint8_t *code, uint64_t address)
{
	return immediate_branch(code + MACHINE_BRANCH_SIZE - 4, address - 4, 0x25); /* bl */
}

struct branch machine_jump_at(const uint8_t *code, uint64_t address)
{
	return immediate_branch(code, address, 0x05); /* b */
}

struct branch machine_stub_at(const uint8_t *code, uint64_t address)
{
	const size_t at = instruction_at(code) == 0xd503245f ? 4 : 0; /* bti c */
	const uint32_t adrp = instruction_at(code + at);
	const uint32_t load = instruction_at(code + at + 4);

	/* adrp x16, page; ldr x17, [x16, offset] */
	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return unknown_branch;

	const uint64_t pages = sign_extend((adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3), 21);
	const uint64_t page = (((address + at) >> 12) + pages) << 12;

	return (struct branch){ BRANCH_THROUGH_SLOT, page + 8 * (load >> 10 & 0xfff) };
}

#endif
