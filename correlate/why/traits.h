/*
 * What a call's name, a file or a stack says about a thread, worked out once for each. Failures are
 * the store's, and then there are no traits.
 */
#ifndef CORRELATE_WHY_TRAITS_H
#define CORRELATE_WHY_TRAITS_H

#include "correlate/callstacks.h"
#include "correlate/store.h"

/* The names are of syscalls, C library functions, CUDA calls and CUPTI's overheads. */
enum call_class {
	CALL_OTHER,
	CALL_SLEEP,
	CALL_POLL,
	CALL_FUTEX,
	CALL_LOCK,
	CALL_READ, /* of any kind of descriptor */
	CALL_WRITE,
	CALL_FILE_READ,
	CALL_FILE_WRITE,
	CALL_FILE_SYNC,
	CALL_FILE_OTHER,
	CALL_SOCKET,
	CALL_FOR_CHILD,
	CALL_FOR_SIGNAL,
	CALL_CUDA_LAUNCH,
	CALL_CUDA_SYNC,
	CALL_CUDA_COPY,
	CALL_CUDA_ASYNC_COPY,
	CALL_TRACER,
};

enum file_class {
	FILE_OTHER,
	FILE_STORED,
	FILE_NETWORK,
	FILE_TIMER,
	FILE_PIPE, /* with no name */
};

enum stack_trait {
	STACK_COLLECTS = 1 << 0,
	STACK_SPINS = 1 << 1,
	STACK_IN_COLLECTIVE = 1 << 2,
	STACK_IN_MPI = 1 << 3,
	STACK_IN_CUDA_SYNC = 1 << 4,
	STACK_IN_TRACER = 1 << 5,
	STACK_IN_FAULT = 1 << 6,
	STACK_IN_MAJOR_FAULT = 1 << 7,
	STACK_IN_RECLAIM = 1 << 8,
	STACK_IN_STORAGE = 1 << 9,
	STACK_IN_NETWORK = 1 << 10,
	STACK_ON_KERNEL_LOCK = 1 << 11,
	STACK_HAS_PYTHON = 1 << 12,
	STACK_IN_INTERPRETER = 1 << 13, /* its innermost frame is */
	STACK_ON_PIPE = 1 << 14,
	STACK_IS_CUT = 1 << 15,
	STACK_IN_JOINING = 1 << 16, /* or leaving the other ranks, as a job begins and ends */
	STACK_IN_IMPORT = 1 << 17,  /* which runs code of any library */
};

struct stack_traits {
	unsigned int flags;
	uint64_t site; /* equal in stacks that differ only in the kernel; 0 with no stack */
};

enum futex_class {
	FUTEX_SIGNAL,
	FUTEX_LOCK,
	FUTEX_PYTHON_LOCK, /* which may also be a semaphore between processes */
	FUTEX_GIL,
};

struct traits {
	struct store *store;
	struct callstacks *callstacks; /* with the interpreter's frames */
	struct key_map calls;
	struct key_map files;
	struct key_map places;
	struct key_map stacks;
	struct key_map futexes;
};

void traits_open(struct traits *traits, struct store *store);
void traits_close(struct traits *traits);

/* The arguments are the ids of strings, files and stacks, or 0. */
enum call_class traits_of_call(struct traits *traits, int64_t name);
enum file_class traits_of_file(struct traits *traits, int64_t file);
struct stack_traits traits_of_stack(struct traits *traits, int64_t stack);
enum futex_class traits_of_futex(struct traits *traits, int64_t function, int64_t stack);

/* Lasts until another stack is read. NULL after a failure. */
const struct callstack *traits_read_stack(struct traits *traits, int64_t stack);

#endif
