/*
 * Temporary views of the two largest tables, which seek to --time in each thread rather than read
 * every row. They have all rows that reach into the window and may have others, so a query still
 * asks in_window(). They come in the order of thread_id and start_ns without a sort.
 *
 *   nearby_states    of thread_states
 *   nearby_syscalls  of syscalls
 *
 * Do not ask for a call's `stack_id NOT NULL`: SQLite then reads the window once for every stack.
 */
#ifndef USERSPACE_REPORT_NEARBY_H
#define USERSPACE_REPORT_NEARBY_H

#include <sqlite3.h>

#include "userspace/report/filter.h"

/* Returns an SQLite result code. */
int nearby_define(sqlite3 *db, const struct filter *filter);

#endif
