/*
 * Telling the user what a trace lacks. Each function returns 0, or a negative errno once it has
 * printed one line.
 */
#ifndef USERSPACE_REPORT_DIAGNOSTICS_H
#define USERSPACE_REPORT_DIAGNOSTICS_H

#include "userspace/report/output.h"
#include "userspace/report/table.h"

/* Errors and warnings, to `output`, or as messages if that is NULL. No filter hides them. */
int diagnostics_warn(struct reader *reader, struct output *output);

/* If the table has no rows, a message that says why. */
int diagnostics_explain_empty(struct reader *reader, const struct table *table);

/* Why the trace has nothing from CUDA, as text to sqlite3_free(), or NULL if it does not say. */
int diagnostics_cuda_absence(struct reader *reader, char **reason);

#endif
