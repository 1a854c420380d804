/* The neutral records of stacks. records.h has the rules. */
#ifndef CORRELATE_RECORDS_STACKS_H
#define CORRELATE_RECORDS_STACKS_H

#include <stdint.h>

/* The keys of stacks and frames are hashes of the content. */

#define RECORD_KEYS_MAX 1024

enum frame_kind {
	FRAME_NATIVE = 0,
	FRAME_KERNEL = 1,
	FRAME_PYTHON = 2,
	FRAME_TRUNCATED = 3, /* stands for frames that are missing */
};

struct record_frame {
	uint64_t frame;
	uint64_t kind;
	const char *function;
	const char *module;
	const char *file;
	uint64_t line;
	uint64_t address; /* in the module, for a function with no name */
	uint64_t inlined;
};

struct key_list {
	uint64_t count;
	uint64_t keys[RECORD_KEYS_MAX];
};

struct record_stack {
	uint64_t stack;
	const struct key_list *frames; /* innermost first */
};

struct record_sample {
	uint64_t time;
	uint64_t thread;
	uint64_t cpu;
	uint64_t stack;
};

/*
 * The stack of a syscall, with the times of its record, or of a wait outside one, with the time at
 * which the thread left its CPU and no duration.
 */
struct record_wait_stack {
	uint64_t start;
	uint64_t duration;
	uint64_t thread;
	uint64_t stack;
	const char *function; /* that the program called */
	uint64_t in_progress; /* taken from outside; one taken when the call returns replaces it */
};

/* What a thread is for, when its name does not say. A name given through NVTX comes first. */
struct record_label {
	uint64_t thread;
	const char *label;
};

#endif
