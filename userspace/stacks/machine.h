/* All that unwinding and naming know of x86-64 and arm64. Registers have their DWARF numbers. */
#ifndef USERSPACE_STACKS_MACHINE_H
#define USERSPACE_STACKS_MACHINE_H

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)
#define MACHINE_ELF            EM_X86_64
#define MACHINE_CALL_SLOT      R_X86_64_JUMP_SLOT
#define MACHINE_DATA_SLOT      R_X86_64_GLOB_DAT
#define MACHINE_CODE_ALIGNMENT 1
#define MACHINE_BRANCH_SIZE    6    /* bytes of code that a decoder may look at */
#define MACHINE_CALL_PUSHES    true /* the return address, which is otherwise in a register */
enum {
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_RETURN = 16,
	REGISTER_COUNT = 17
};
#elif defined(__aarch64__)
#define MACHINE_ELF            EM_AARCH64
#define MACHINE_CALL_SLOT      R_AARCH64_JUMP_SLOT
#define MACHINE_DATA_SLOT      R_AARCH64_GLOB_DAT
#define MACHINE_CODE_ALIGNMENT 4
#define MACHINE_BRANCH_SIZE    64
#define MACHINE_CALL_PUSHES    false
enum {
	REGISTER_FP = 29,
	REGISTER_RETURN = 30,
	REGISTER_SP = 31,
	REGISTER_COUNT = 32
};
#else
#error "gtrace unwinds x86-64 and arm64 only"
#endif

#define MACHINE_STUB_SIZE 16

struct registers {
	uint64_t pc;
	uint64_t value[REGISTER_COUNT];
};

struct branch {
	enum {
		BRANCH_UNKNOWN,
		BRANCH_DIRECT,
		BRANCH_THROUGH_SLOT
	} kind;
	uint64_t address; /* of the target, or of the slot that holds it */
};

void machine_load_registers(struct registers *registers, const uint64_t *pt_regs);

/* A saved return address, less its signature if it has one. */
uint64_t machine_code_address(uint64_t saved);

/* The call that returns to `address`, where `code` ends. */
struct branch machine_call_before(const uint8_t *code, uint64_t address);

/* The jump at `address`, where `code` starts. */
struct branch machine_jump_at(const uint8_t *code, uint64_t address);

/* The jump that a PLT entry makes. */
struct branch machine_stub_at(const uint8_t *code, uint64_t address);

#endif
