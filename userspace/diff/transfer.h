/* Copying rows from one trace's connection to another's. */
#ifndef USERSPACE_DIFF_TRANSFER_H
#define USERSPACE_DIFF_TRANSFER_H

#include "userspace/report/reader.h"

/*
 * Adds all of `rows`, a statement of `from`, to a table of `to` that has as many columns, up to
 * 16. The two may be one reader. Returns 0, or a negative errno once it has printed one line.
 */
int transfer_rows(struct reader *from, sqlite3_stmt *rows, struct reader *to, const char *table);

#endif
