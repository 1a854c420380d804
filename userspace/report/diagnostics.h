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

/* A message that says why the report would have no rows. */
int diagnostics_explain_no_rows(struct reader *reader, const struct report *report);

/* If the table has no rows, a message that says why. */
int diagnostics_explain_empty(struct reader *reader, const struct table *table);

/* If the trace has no stacks and no warning says so, a message that does. */
int diagnostics_explain_no_stacks(struct reader *reader);

/* Why the trace has nothing for a report, as text to sqlite3_free(), or NULL if it does not say. */
int diagnostics_absence(struct reader *reader, const struct report *report, char **reason);

/* For -g: says so if the report's stacks take a flag that the trace was recorded without. */
int diagnostics_explain_no_row_stacks(struct reader *reader, const struct report *report);

#endif
