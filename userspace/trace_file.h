/* Telling gtrace's files from others, and opening them. Each failure prints one line. */
#ifndef USERSPACE_TRACE_FILE_H
#define USERSPACE_TRACE_FILE_H

#include <sqlite3.h>

#include "userspace/progress.h"

enum trace_kind {
	TRACE_TIMELINE,
	TRACE_SPOOL,
	TRACE_FOREIGN, /* another tool's */
};

struct trace_file {
	char *path;
	int fd;
	enum trace_kind kind;
	enum import_format format; /* of a foreign one */
};

/* Opens `path`, or the spool beside it, which is always the newer. Returns 0 or negative errno. */
int trace_file_open(const char *path, struct trace_file *file);
void trace_file_close(struct trace_file *file);

/* Removes the directory that holds a flight recorder's events, or warns that it could not. */
void trace_file_remove_window(const struct trace_file *spool);

/* Opens a database without locks, which some storage lacks. */
sqlite3 *trace_file_connect(const char *path, int sqlite_flags);

/* Fills `db` from a spool or a foreign trace, showing progress. Returns 0 or a negative errno. */
int trace_file_convert(const struct trace_file *file, sqlite3 *db, struct progress *progress);

#endif
