/* The SQL of the reports that sum up syscalls: by name, by function and by path. */
#ifndef USERSPACE_REPORT_SYSCALL_PARTS_H
#define USERSPACE_REPORT_SYSCALL_PARTS_H

#include "userspace/report/common.h"

/* clang-format off */

/*
 * Tables for a WITH clause. The last, `part`, has every chosen call that has a label, once, in a
 * row that stands for one call or many. Counting intervals are few, and serve for kept calls too
 * where `by_interval` is true. Otherwise a kept call is cut exactly; an interval whose calls were
 * not kept gives the share of them that the window covers of it.
 */
#define SQL_SYSCALL_PARTS(interval_label, call_label, by_interval) \
	" counted AS NOT MATERIALIZED (" \
	"  SELECT *, window_cuts(start_ns, end_ns) AS scaled, iif(window_cuts(start_ns, end_ns)," \
	"    round(1.0 * count * window_ns(start_ns, end_ns) / (end_ns - start_ns)) / count," \
	"    1) AS share" \
	"  FROM syscall_totals" \
	"  WHERE (" by_interval " OR NOT kept) AND in_window(start_ns, end_ns)" \
	"    AND thread_id IN chosen_threads" \
	"), kept_call AS NOT MATERIALIZED (" \
	"  SELECT *, " call_label " AS label FROM call_groups" \
	"  WHERE thread_id IN chosen_threads AND in_time" \
	"), part AS NOT MATERIALIZED (" \
	"  SELECT process_id, thread_id, " interval_label " AS name, kept, scaled," \
	"    histogram, share," \
	"    iif(scaled, round(count * share), count) AS count," \
	"    iif(scaled, round(errors * share), errors) AS errors," \
	"    iif(scaled, round(total_ns * share), total_ns) AS total_ns," \
	"    iif(share > 0, min_ns, NULL) AS min_ns, iif(share > 0, max_ns, NULL) AS max_ns," \
	"    sum_squares * share AS sum_squares, unfinished_count" \
	"  FROM counted WHERE " interval_label " NOT NULL" \
	"  UNION ALL" \
	"  SELECT process_id, thread_id, label, 1, 0, durations, 1," \
	"    count, errors, ns, min_ns, max_ns, sum_squares, cut" \
	"  FROM kept_call WHERE NOT " by_interval " AND label NOT NULL" \
	") "

/* The thread that a row is for, or 0. Unlike NULL, that can be joined on. */
#define SQL_THREAD_KEY " iif(:per_thread, thread_id, 0) "

/*
 * More tables. The last, `call_summary`, has a row for each `process_key`, `thread_key` and `name`,
 * with a total, a count, errors, COLUMNS_SPREAD and COLUMNS_ESTIMATED.
 */
#define SQL_CALL_SUMMARY(process_key) \
	" summary AS (" \
	"  SELECT " process_key " AS process_key," SQL_THREAD_KEY "AS thread_key, name," \
	"    min(kept) AS all_kept, max(scaled) AS total_estimated, sum(count) AS count," \
	"    sum(errors) AS errors, sum(total_ns) AS total_ns, min(min_ns) AS min_ns," \
	"    max(max_ns) AS max_ns, pooled_deviation(count, total_ns, sum_squares) AS pooled_ns," \
	"    histogram_median(histogram, share, min_ns, max_ns) AS guess_ns," \
	"    sum(unfinished_count) AS unfinished_count" \
	"  FROM part GROUP BY 1, 2, 3 HAVING sum(count) > 0" \
	"), exact AS (" \
	"  SELECT process_key, thread_key, name," SQL_FIGURE("durations", "median") "AS exact_ns," \
	     SQL_FIGURE("durations", "stddev") "AS spread_ns" \
	"  FROM (" \
	"    SELECT " process_key " AS process_key," SQL_THREAD_KEY "AS thread_key," \
	"      label AS name, durations" \
	"    FROM kept_call" \
	"    WHERE (+process_key, thread_key, +label) IN" \
	"      (SELECT process_key, thread_key, name FROM summary WHERE all_kept)" SQL_UNMERGED \
	"  ) GROUP BY 1, 2, 3" \
	"), call_summary AS (" \
	"  SELECT summary.*, nullif(process_key, 0) AS process_id," \
	"    nullif(thread_key, 0) AS thread_id, 1.0 * total_ns / count AS avg_ns," \
	"    coalesce(spread_ns, pooled_ns) AS stddev_ns," \
	"    coalesce(exact_ns, guess_ns) AS median_ns," \
	"    exact_ns IS NULL AS median_estimated" \
	"  FROM summary LEFT JOIN exact USING (process_key, thread_key, name)" \
	") "

/* clang-format on */

#endif
