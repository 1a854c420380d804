/* Opening the trace that a verb was given. */
#ifndef USERSPACE_TRACE_INPUT_H
#define USERSPACE_TRACE_INPUT_H

#include <sqlite3.h>

/*
 * Opens a timeline for reading. If `path` is a spool, or has a live or orphaned one beside it, the
 * spool is converted into a temporary database, and so is another tool's trace. No file is changed.
 * On failure it prints one line and returns NULL.
 */
sqlite3 *trace_input_open(const char *path);

#endif
