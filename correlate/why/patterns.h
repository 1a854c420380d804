/* The names that give calls, files and frames their traits. */
#ifndef CORRELATE_WHY_PATTERNS_H
#define CORRELATE_WHY_PATTERNS_H

#include "correlate/why/traits.h"

enum call_class patterns_of_call(const char *name);
enum file_class patterns_of_file(const char *path);

/* The traits that a frame gives its stack, and those that it gives only as the innermost. */
struct frame_traits {
	unsigned int anywhere;
	unsigned int innermost; /* the kernel and the C library aside */
};

struct frame_traits patterns_of_frame(const struct place *frame);

#endif
