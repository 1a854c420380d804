/* When a function was on a thread's stack, as far as the stacks of its waits and samples tell. */
#ifndef CORRELATE_WHY_PRESENCE_H
#define CORRELATE_WHY_PRESENCE_H

#include "correlate/why/evidence.h"

/*
 * Visits those stretches of each thread in `chosen_threads`, the latest first. The name may leave
 * out a Python function's class, and a C++ function's scopes, arguments and types.
 */
void presence_visit(struct evidence *evidence, const char *function,
		    void (*visit)(void *context, int64_t thread, struct window stretch),
		    void *context);

#endif
