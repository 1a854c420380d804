/* Copies the test's own stack as the kernel programs would, and unwinds it. */
#ifndef TESTS_UNIT_OWN_STACK_H
#define TESTS_UNIT_OWN_STACK_H

#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "tests/unit/unit.h"
#include "userspace/stacks/native.h"

#define FRAMES_MAX 256
#define SECOND     UINT64_C(1000000000)

/* Keeps a function, and its call of the next, as the source has them. */
#define OWN_FRAME      __attribute__((noinline, no_sanitize("address", "undefined")))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

struct own_stack {
	uint64_t registers[NATIVE_REGISTER_WORDS];
	unsigned char bytes[64 * 1024];
	size_t size;
};

struct unwound {
	struct native_result result;
	struct frame frames[FRAMES_MAX];
};

static inline struct native_process own_process(void)
{
	return (struct native_process){ .key = 1, .pid = getpid() };
}

static inline uintptr_t own_stack_top(void)
{
	pthread_attr_t attributes;
	void *bottom;
	size_t size;

	assert_int_equal(pthread_getattr_np(pthread_self(), &attributes), 0);
	assert_int_equal(pthread_attr_getstack(&attributes, &bottom, &size), 0);
	pthread_attr_destroy(&attributes);
	return (uintptr_t)bottom + size;
}

/* It copies byte by byte, because ASan's memcpy() would object to the red zones. */
OWN_FRAME __attribute__((unused)) static void copy_context(struct own_stack *stack,
							   const ucontext_t *context, uintptr_t top)
{
#if defined(__x86_64__)
	static const int order[] = { REG_R15, REG_R14, REG_R13, REG_R12, REG_RBP, REG_RBX, REG_R11,
				     REG_R10, REG_R9,  REG_R8,  REG_RAX, REG_RCX, REG_RDX, REG_RSI,
				     REG_RDI, REG_RAX, REG_RIP, REG_RAX, REG_EFL, REG_RSP };
	const uintptr_t sp = (uintptr_t)context->uc_mcontext.gregs[REG_RSP];

	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		stack->registers[i] = (uint64_t)context->uc_mcontext.gregs[order[i]];
#else
	const uintptr_t sp = context->uc_mcontext.sp;

	memcpy(stack->registers, context->uc_mcontext.regs, sizeof(context->uc_mcontext.regs));
	stack->registers[31] = sp;
	stack->registers[32] = context->uc_mcontext.pc;
#endif
	stack->size = MIN(top - sp, sizeof(stack->bytes));
	for (size_t i = 0; i < stack->size; i++)
		stack->bytes[i] = ((const volatile unsigned char *)sp)[i];
}

static struct own_stack own_stack;

OWN_FRAME __attribute__((unused)) static void take_stack(void)
{
	ucontext_t context = { 0 };

	assert_int_equal(getcontext(&context), 0);
	copy_context(&own_stack, &context, own_stack_top());
	NO_TAIL_CALL();
}

static inline struct native_capture own_capture(uint64_t time)
{
	return (struct native_capture){ .process = own_process(),
					.time = time,
					.registers = own_stack.registers,
					.stack = own_stack.bytes,
					.stack_size = own_stack.size };
}

/* The result lasts until the next call. */
static inline const struct unwound *unwind(struct native *native, struct native_capture capture)
{
	static struct unwound unwound;

	unwound.result = native_unwind(native, &capture, unwound.frames, FRAMES_MAX);
	return &unwound;
}

/* The depth of the innermost frame of that function, or -1. */
static inline int depth_of(const struct unwound *unwound, const char *function)
{
	for (size_t i = 0; i < unwound->result.count; i++)
		if (unwound->frames[i].function &&
		    strcmp(unwound->frames[i].function, function) == 0)
			return (int)i;
	return -1;
}

#endif
