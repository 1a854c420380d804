/* Writing what is made from a trace, such as a page or an export. Each failure prints one line. */
#ifndef USERSPACE_DERIVED_FILE_H
#define USERSPACE_DERIVED_FILE_H

#include "userspace/report/output.h"
#include "userspace/staged_file.h"

struct derived_file {
	struct output output;
	const char *path;
	bool is_staged; /* or else it is written in place */
	struct staged_file staged;
};

/* Refuses a `path` that holds the input, or any other recording. Returns 0 or -EINVAL. */
int derived_file_check(const char *path, const char *input_path);

/*
 * The name gets the whole of it or is left as it was, except where a new file could not stand in
 * for what is there, such as a pipe or a link. A new file is as private as a trace. Returns 0 or a
 * negative errno.
 */
int derived_file_open(const char *path, struct derived_file *file);

/* Passes on an earlier error, or else says if anything that was written is lost. */
int derived_file_close(struct derived_file *file, int err);

#endif
