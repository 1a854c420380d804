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

#define WINDOW (MACHINE_BRANCH_SIZE / 4)

/* An instruction, less its registers and immediates. */
struct pattern {
	uint32_t mask;
	uint32_t bits;
};

static const struct pattern adrp = { 0x9f000000, 0x90000000 };
static const struct pattern b = { 0xfc000000, 0x14000000 };
static const struct pattern bl = { 0xfc000000, 0x94000000 };
static const struct pattern br = { 0xfffffc1f, 0xd61f0000 };
static const struct pattern blr = { 0xfffffc1f, 0xd63f0000 };
static const struct pattern ldr = { 0xffc00000, 0xf9400000 };
static const struct pattern mov = { 0xffe0ffe0, 0xaa0003e0 };
static const struct pattern hint = { 0xfffff01f, 0xd503201f }; /* nop, bti and the like */
static const struct pattern any_branch = { 0x1c000000, 0x14000000 };
static const struct pattern any_pair_load = { 0x3e400000, 0x28400000 };

static bool is(struct pattern pattern, uint32_t instruction)
{
	return (instruction & pattern.mask) == pattern.bits;
}

static uint32_t register_at(uint32_t instruction, unsigned int bit)
{
	return instruction >> bit & 31;
}

static uint64_t sign_extend(uint64_t field, unsigned int bits)
{
	const uint64_t sign = UINT64_C(1) << (bits - 1);

	return ((field & (2 * sign - 1)) ^ sign) - sign;
}

static struct branch direct(uint32_t instruction, uint64_t address)
{
	return (struct branch){ BRANCH_DIRECT, address + 4 * sign_extend(instruction, 26) };
}

/* The last instruction before `end` that may write a register, or -1 if a branch lies between. */
static int last_writer(const uint32_t *code, int end, uint32_t target)
{
	for (int i = end - 1; i >= 0; i--) {
		if (is(hint, code[i]))
			continue;
		if (is(any_branch, code[i]))
			break;
		if (register_at(code[i], 0) == target ||
		    (is(any_pair_load, code[i]) && register_at(code[i], 10) == target))
			return i;
	}
	return -1;
}

/* A slot is loaded by adrp and ldr, with other work mixed in. `address` is that of code[0]. */
static struct branch through_slot(const uint32_t *code, uint64_t address, int branch)
{
	int load = last_writer(code, branch, register_at(code[branch], 5));

	if (load >= 0 && is(mov, code[load]))
		load = last_writer(code, load, register_at(code[load], 16));
	if (load < 0 || !is(ldr, code[load]))
		return unknown_branch;

	const int base = last_writer(code, load, register_at(code[load], 5));

	if (base < 0 || !is(adrp, code[base]))
		return unknown_branch;

	const uint64_t pages =
		sign_extend((code[base] >> 3 & 0x1ffffc) | (code[base] >> 29 & 3), 21);
	const uint64_t page = (((address + 4 * (uint64_t)base) >> 12) + pages) << 12;

	return (struct branch){ BRANCH_THROUGH_SLOT, page + 8 * (code[load] >> 10 & 0xfff) };
}

struct branch machine_call_before(const uint8_t *code, uint64_t address)
{
	uint32_t words[WINDOW];

	memcpy(words, code, sizeof(words));
	if (is(bl, words[WINDOW - 1]))
		return direct(words[WINDOW - 1], address - 4);
	if (is(blr, words[WINDOW - 1]))
		return through_slot(words, address - sizeof(words), WINDOW - 1);
	return unknown_branch;
}

struct branch machine_jump_at(const uint8_t *code, uint64_t address)
{
	uint32_t words[WINDOW];

	memcpy(words, code, sizeof(words));
	if (is(b, words[0]))
		return direct(words[0], address);
	for (int i = 1; is(adrp, words[0]) && i < WINDOW; i++)
		if (is(br, words[i]))
			return through_slot(words, address, i);
	return unknown_branch;
}

struct branch machine_stub_at(const uint8_t *code, uint64_t address)
{
	const uint32_t br_x17 = br.bits | 17 << 5;
	uint32_t words[MACHINE_STUB_SIZE / 4];

	memcpy(words, code, sizeof(words));

	/* Any bti; adrp x16; ldr x17, [x16, ..]; and then what varies, up to a br x17. */
	const int load = is(hint, words[0]) ? 2 : 1;

	if (register_at(words[load], 5) != 16)
		return unknown_branch;
	words[load + 1] = br_x17;
	return through_slot(words, address, load + 1);
}

#endif
