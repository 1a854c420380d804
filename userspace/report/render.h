/*
 * Printing tables, a file per format. A list of tables ends with NULL. Each function returns 0, or
 * a negative errno once it has printed one line.
 */
#ifndef USERSPACE_REPORT_RENDER_H
#define USERSPACE_REPORT_RENDER_H

#include "userspace/report/output.h"
#include "userspace/report/table.h"

/* Tables with no rows are left out. */
int render_text(struct output *output, struct table *const *tables);

/* The same, with only the first rows of each. */
int render_text_tops(struct output *output, struct table *const *tables, size_t rows);

/* Several tables share one header, with `report` as its first column. */
int render_csv(struct output *output, struct table *const *tables);

int render_json(struct output *output, struct table *const *tables);

/* The same without its braces, for an object that begins with other keys. */
int render_json_members(struct output *output, struct table *const *tables);

/* A value of the current row that is not text and not NULL, as both CSV and JSON write it. */
void render_exact(struct output *output, const struct table *table, const struct column *column);

#endif
