/* One frame of a named stack. Stacks are arrays of these, innermost first. */
#ifndef USERSPACE_STACKS_FRAME_H
#define USERSPACE_STACKS_FRAME_H

#include "correlate/records.h"

/* The strings belong to whoever made the frame, and last until its next call. NULL is unknown. */
struct frame {
	enum frame_kind kind;
	const char *function; /* demangled */
	const char *module;   /* a path, "[kernel]", "[vdso]", or "[jit]" */
	const char *file;
	uint32_t line;
	bool inlined;     /* into the next frame */
	uint64_t address; /* with no name: where the function starts in its module, or the best
			     guess */
	uint64_t stack_pointer; /* of a native frame: its part of the stack lies from here up */
};

#endif
