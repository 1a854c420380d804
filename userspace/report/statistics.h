/*
 * SQL aggregates over durations. Each gives NULL for no rows.
 *
 *   exact_median(ns)      of an even count, the mean of the middle two
 *   deviation(ns)         the sample deviation, 0 for one value
 *   pooled_deviation(count, total, sum_squares)      the same, from summaries
 *   histogram_median(histogram, weight, min, max)    an estimate, from syscall_totals' histograms;
 *                                                    a NULL histogram is one duration of `min`
 */
#ifndef USERSPACE_REPORT_STATISTICS_H
#define USERSPACE_REPORT_STATISTICS_H

#include <sqlite3.h>

/* Returns an SQLite result code. */
int statistics_register(sqlite3 *db);

#endif
