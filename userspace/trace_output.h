/* Writing a finished trace. Each failure prints one line and returns a negative errno. */
#ifndef USERSPACE_TRACE_OUTPUT_H
#define USERSPACE_TRACE_OUTPUT_H

#include "userspace/trace_file.h"

/* Refuses a path that holds something other than a file, such as a link or /dev/null. */
int trace_output_check(const char *path);

/* Refuses a path whose writing would replace `source`. */
int trace_output_spare(const struct trace_file *source, const char *path);

/* What makes a trace. */
struct trace_author {
	int (*fill)(void *context, sqlite3 *db);      /* prints its own failure */
	void (*conclude)(void *context, sqlite3 *db); /* once the trace is safely on disk */
	void *context;
	const char *remedy; /* for a failure to write */
};

/* Writes a path that has passed the check. It gets the whole trace, or is left as it was. */
int trace_output_write(const char *path, const struct trace_author *author);

/*
 * Converts a spool or a foreign trace into `path`, and tells the user what the trace holds and
 * lacks. A file already there becomes `path`.old. A spool is removed last, once the trace is safely
 * on disk; a foreign trace is left as it is.
 */
int trace_output_publish(const struct trace_file *source, const char *path,
			 struct progress *progress);

#endif
