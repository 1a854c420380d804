#include "userspace/stacks/python_stack.h"

#include <stdbool.h>
#include <string.h>

/*
 * The native frame from `from` on whose part of the stack holds the address, or `count`. Of those
 * that share a stack pointer it is the last, since the others were inlined into it.
 */
static size_t find_owner(const struct frame *frames, size_t from, size_t count, uint64_t address)
{
	size_t owner = count;

	for (size_t i = from; i < count; i++) {
		if (frames[i].kind != FRAME_NATIVE)
			continue;
		if (frames[i].stack_pointer <= address)
			owner = i;
		else if (owner != count)
			return owner;
	}
	/* Nothing says where the last frame ends. */
	return count;
}

size_t python_stack_merge(struct frame *frames, size_t count, const struct frame *python,
			  size_t python_count)
{
	size_t at = 0;

	for (size_t first = 0, last = 0; last < python_count; last++) {
		const uint64_t address = python[last].stack_pointer;
		const size_t length = last + 1 - first;

		if (!address && last + 1 < python_count)
			continue;
		at = address ? find_owner(frames, at, count, address) : count;
		memmove(frames + at + length, frames + at, (count - at) * sizeof(*frames));
		memcpy(frames + at, python + first, length * sizeof(*frames));
		at += length;
		count += length;
		first += length;
	}
	return count;
}

/* True if the text is `name`, or ends with the separator and `name`. */
static bool last_part_is(const char *text, char separator, const char *name)
{
	const char *const last = strrchr(text, separator);

	return !strcmp(last ? last + 1 : text, name);
}

const char *python_stack_entry(const struct frame *python, size_t count)
{
	bool started = true;

	while (count--) {
		const struct frame *const frame = &python[count];

		if (!frame->function || !frame->file)
			return NULL;

		const bool is_run = last_part_is(frame->function, '.', "run");

		/* Before and after run(), threading calls hooks and finalizers too. */
		if (!last_part_is(frame->file, '/', "threading.py"))
			return started || is_run ? frame->function : NULL;
		started = is_run;
	}
	return NULL;
}
