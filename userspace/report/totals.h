/*
 * The SQL aggregate totals_by(id, count, ns, max_ns, cut), where ids come from intern(). It stands
 * in for GROUP BY where no median is wanted, and spares SQLite sorting every event. It gives JSON:
 * [{"id":0,"count":2,"total":30,"max":20,"cut":0},..]
 */
#ifndef USERSPACE_REPORT_TOTALS_H
#define USERSPACE_REPORT_TOTALS_H

#include <sqlite3.h>

/* Returns an SQLite result code. */
int totals_register(sqlite3 *db);

#endif
