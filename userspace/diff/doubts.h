/*
 * Reasons not to trust a comparison, in the temporary table `doubt`. A gate does not pass while one
 * stands that is not ignored. Each function returns 0, or a negative errno once it has printed one
 * line.
 */
#ifndef USERSPACE_DIFF_DOUBTS_H
#define USERSPACE_DIFF_DOUBTS_H

#include "userspace/diff/comparison.h"

/* `trace` is "A", "B", or NULL for the pair. */
#define DOUBTS_CREATE_SQL "CREATE TEMP TABLE doubt (trace, code, message, ignored)"

#define FIXED_WINDOW "fixed-window"

extern const struct report doubts_report;

/* What each trace lacks. */
int doubts_of_traces(const struct comparison *comparison);

/* What the table `change` lacks. It comes last, and marks the doubts that are ignored. */
int doubts_of_changes(const struct comparison *comparison);

/* A message for each. */
int doubts_warn(const struct comparison *comparison);

#endif
