/*
 * SQL aggregates over durations. Each gives NULL for no rows. `durations` is one number, or a list
 * of them as in the summaries' column of that name.
 *
 *   spread(durations), spread(number, count)
 *       JSON with the exact count, total, min, max, avg, median and stddev, passing over NULLs.
 *       The median of an even count is the mean of the middle two. The deviation is the sample's,
 *       and 0 for one value.
 *   pooled_deviation(count, total, sum_squares)
 *       that deviation, from sums
 *   histogram_median(histogram, weight, min, max)
 *       an estimate, from syscall_totals' histograms or from durations
 */
#ifndef USERSPACE_REPORT_STATISTICS_H
#define USERSPACE_REPORT_STATISTICS_H

#include <sqlite3.h>
#include <stddef.h>
#include <stdint.h>

/* Returns an SQLite result code. */
int statistics_register(sqlite3 *db);

/*
 * What spread() gives for one value or more, as text to free(). It reorders them. Returns 0,
 * -ENOMEM, or -EBADMSG if their total overflows.
 */
int statistics_spread(int64_t *values, size_t count, char **json);

#endif
