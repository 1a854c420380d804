/* Writing what is made from a trace, such as a page or an export. Each failure prints one line. */
#ifndef USERSPACE_DERIVED_FILE_H
#define USERSPACE_DERIVED_FILE_H

#include "userspace/report/output.h"

/* Refuses a `path` that holds the input, or any other recording. Returns 0 or -EINVAL. */
int derived_file_check(const char *path, const char *input_path);

/* A new file is as private as a trace. Returns 0 or a negative errno. */
int derived_file_open(const char *path, struct output *output);

/* Passes on an earlier error, or else says if anything that was written is lost. */
int derived_file_close(const char *path, struct output *output, int err);

#endif
