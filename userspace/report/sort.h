/*
 * --sort KEY[:asc|:desc],.. A key is a column's JSON key, with or without "_ns", or its heading.
 * Figures go largest first unless told otherwise, and names and ids smallest first.
 *
 * In a report with a `grouping`, as in perf, a key that names a facet groups the rows by it, and
 * orders them only if it has a direction.
 */
#ifndef USERSPACE_REPORT_SORT_H
#define USERSPACE_REPORT_SORT_H

#include <sqlite3.h>

#include "userspace/report/report.h"

/* Checks that each key is in one of the reports. If not, prints one line and returns -EINVAL. */
int sort_check(const char *keys, const struct report *const *chosen);

/* The facets that the keys name, or else the report's own. `keys` may be NULL. */
int sort_grouping(const char *keys, const struct report *report);

/* The heading of the column that the keys put first, or NULL if the report keeps its own order. */
const char *sort_first_key(const char *keys, const struct report *report);

/* Appends "column direction, " for each key that the report has. `keys` may be NULL. */
void sort_append_terms(sqlite3_str *sql, const char *keys, const struct report *report);

#endif
