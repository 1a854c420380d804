#ifndef USERSPACE_DOCTOR_FIRST_LINE_H
#define USERSPACE_DOCTOR_FIRST_LINE_H

#include <stddef.h>

/* Reads a file of /proc, less its newline. On failure `line` is empty, with a negative errno. */
int first_line_read(const char *path, char *line, size_t size);

#endif
