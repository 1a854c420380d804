/*
 * Which C library function a syscall was made under. That is decided by the unbroken run of the
 * library's frames at the stack's inner end, and by the call that led into it. Frames further out,
 * such as those around a callback, play no part.
 */
#ifndef USERSPACE_STACKS_LIBC_CALL_H
#define USERSPACE_STACKS_LIBC_CALL_H

#include "userspace/stacks/modules.h"

/* It starts as zeros. */
struct libc_call {
	bool decided;
	const char *name; /* the best answer so far, or NULL */
	struct module *outermost_module;
	const struct site *outermost;
};

/*
 * Takes the frames in turn, from the innermost. `site` may be NULL. Returns true, and fills in
 * `hidden`, if the called function belongs before this frame but left none of its own.
 */
bool libc_call_add_frame(struct libc_call *call, struct module *module, struct site *site,
			 struct frame *hidden);

/* What lies further out did not call the frames so far. */
void libc_call_interrupt(struct libc_call *call);

const char *libc_call_name(const struct libc_call *call);

#endif
