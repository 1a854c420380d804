/* What is done with a thread's Python frames once they have names. They come innermost first. */
#ifndef USERSPACE_STACKS_PYTHON_STACK_H
#define USERSPACE_STACKS_PYTHON_STACK_H

#include <stddef.h>

#include "userspace/stacks/frame.h"

/*
 * Inserts the Python frames among the `count` frames, which must have room for them, and returns
 * the sum. The outermost Python frame that a call of the evaluation loop runs has a stack_pointer
 * into that call's native frame, and goes just inside it, with those before it that have none.
 * What fits no native frame goes last.
 */
size_t python_stack_merge(struct frame *frames, size_t count, const struct frame *python,
			  size_t python_count);

/* The function that the thread was started to run. NULL if these frames do not show it. */
const char *python_stack_entry(const struct frame *python, size_t count);

#endif
