/*
 * The Python code objects that stacks have run through, by key, for all processes. They are kept
 * within a budget of memory: those unused the longest make room, and must then be added again.
 */
#ifndef USERSPACE_STACKS_PYTHON_CODES_H
#define USERSPACE_STACKS_PYTHON_CODES_H

#include <stdbool.h>

#include "userspace/stacks/frame.h"
#include "userspace/stacks/python_lines.h"
#include "userspace/stacks/python_text.h"

/* Each counts as at least this many bytes, so that the budget bounds their number too. */
#define PYTHON_CODE_MIN_COST 512

struct python_code {
	struct python_text name;
	struct python_text file;
	struct python_lines lines;
};

struct python_codes;

/* `forget` hears of each one that makes room. Returns NULL if memory ran out. */
struct python_codes *python_codes_new(size_t budget, void (*forget)(void *context, uint64_t key),
				      void *context);
void python_codes_free(struct python_codes *codes);

/* Keeps a copy. Returns 0 or -ENOMEM. */
int python_codes_add(struct python_codes *codes, uint64_t key, const struct python_code *code);

/*
 * Names the instruction at `offset`, with strings that last until the next addition. For a key that
 * is unknown it returns false, and the frame has no name.
 */
bool python_codes_name(struct python_codes *codes, uint64_t key, int32_t offset,
		       struct frame *frame);

#endif
