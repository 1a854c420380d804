/* Writing a finished trace. Each failure prints one line and returns a negative errno. */
#ifndef USERSPACE_TRACE_OUTPUT_H
#define USERSPACE_TRACE_OUTPUT_H

#include "userspace/trace_file.h"

/* Refuses a path that holds something other than a file, such as a link or /dev/null. */
int trace_output_check(const char *path);

/*
 * Converts a spool or a foreign trace into `path`, and tells the user what the trace holds and
 * lacks. A file already there becomes `path`.old. A spool is removed last, once the trace is safely
 * on disk; a foreign trace is left as it is.
 */
int trace_output_publish(const struct trace_file *source, const char *path,
			 struct progress *progress);

#endif
