/* Telling a lock from a signal, when both are a futex. docs/reports.md has the rules. */
#ifndef CORRELATE_WAIT_KIND_H
#define CORRELATE_WAIT_KIND_H

#include "correlate/callstacks.h"

/*
 * The kind of object behind a futex call that `function` made, which may be NULL: "mutex",
 * "rwlock", "gil", "python-lock", "libc", "condition", "semaphore", "barrier", "join" or "futex".
 */
const char *wait_kind_of(const char *function, const struct callstack *stack);

#endif
