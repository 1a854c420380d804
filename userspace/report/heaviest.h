/*
 * The SQL aggregate heaviest(value, weight): the integer whose weights add up to the most, or of
 * several such the smallest. NULL values are passed over.
 */
#ifndef USERSPACE_REPORT_HEAVIEST_H
#define USERSPACE_REPORT_HEAVIEST_H

#include <sqlite3.h>

/* Returns an SQLite result code. */
int heaviest_register(sqlite3 *db);

#endif
