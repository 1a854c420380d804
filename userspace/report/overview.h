/* One screen about a trace: its warnings, what was recorded, and the top of each table. */
#ifndef USERSPACE_REPORT_OVERVIEW_H
#define USERSPACE_REPORT_OVERVIEW_H

#include "userspace/report/output.h"
#include "userspace/report/table.h"

/* Takes the tables of overview_reports. Returns 0, or a negative errno once it has complained. */
int overview_print(struct reader *reader, struct output *output, struct table *const *tables);

#endif
