/* The stacks behind a row of a text table, as a tree under it. */
#ifndef USERSPACE_REPORT_CALL_TREE_H
#define USERSPACE_REPORT_CALL_TREE_H

#include "userspace/report/output.h"
#include "userspace/report/table.h"

/* For a COLUMN_STACKS of the current row. Returns 0, or a negative errno once it has complained. */
int call_tree_print(struct output *output, const struct table *table, const struct column *column);

#endif
