/* Printing a comparison. Each function returns 0, or a negative errno after printing a line. */
#ifndef USERSPACE_DIFF_PRINT_H
#define USERSPACE_DIFF_PRINT_H

#include "userspace/diff/comparison.h"

/* Unless topics were named, only the largest changes. */
int print_diff_text(const struct comparison *comparison);

int print_diff_csv(const struct comparison *comparison);
int print_diff_json(const struct comparison *comparison);

#endif
