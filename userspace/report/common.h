/* The columns and the pieces of SQL that several reports share. */
#ifndef USERSPACE_REPORT_COMMON_H
#define USERSPACE_REPORT_COMMON_H

#include "userspace/report/report.h"

extern const struct column column_process_id, column_pid, column_thread_id, column_tid, column_comm;
extern const struct column column_rank, column_host;
extern const struct column column_percent, column_total, column_calls, column_count, column_errors;
extern const struct column column_avg, column_median, column_min, column_max, column_stddev;
extern const struct column column_unfinished, column_label, column_idle, column_stacks;

/* For sums of syscalls, which --time can turn into estimates. */
extern const struct column column_call_total, column_call_count;
extern const struct column column_total_estimated, column_median_estimated;

#define COLUMNS_ESTIMATED &column_total_estimated, &column_median_estimated

#define COLUMNS_IDENTITY \
	&column_process_id, &column_pid, &column_thread_id, &column_tid, &column_comm, &column_label

#define COLUMNS_SPREAD \
	&column_avg, &column_median, &column_min, &column_max, &column_stddev, &column_unfinished

/* A column that text leaves out, for a list of columns. */
#define COLUMN_DATA(key, column_type) (&(const struct column){ key, .type = (column_type) })

/* For the overview, from SQL_TOTALS(). */
#define COLUMNS_TOTALS(count) &column_percent, &column_total, count, &column_avg, &column_max

/* clang-format off */

/* For a row of a view that has `thread_id`, `start_ns` and `end_ns`. */
#define SQL_IS_CHOSEN \
	" (:all_time OR in_window(start_ns, end_ns))" \
	" AND (:all_threads OR thread_id IN chosen_threads) "

/* For a row of `gpu_ops AS op`. One whose launch was not recorded belongs to its process. */
#define SQL_OP_IS_CHOSEN \
	" (:all_time OR in_window(start_ns, end_ns)) AND (:all_threads OR coalesce(" \
	"  (SELECT thread_id IN chosen_threads FROM cuda_calls WHERE call_id = op.call_id)," \
	"  op.process_id IN chosen_processes)) "
#define SQL_LAUNCHER "(SELECT thread_id FROM cuda_calls WHERE call_id = op.call_id)"

/* The same two for the views of groups.h. */
#define SQL_GROUP_IS_CHOSEN " in_time AND (:all_threads OR thread_id IN chosen_threads) "
#define SQL_OP_GROUP_IS_CHOSEN \
	" in_time AND (:all_threads OR" \
	"  iif(thread_id IS NULL, process_id IN chosen_processes, thread_id IN chosen_threads)) "

/* An event's owner, if rows are to be split by it. */
#define SQL_OWNER \
	" iif(:per_thread, process_id, NULL) AS process_id," \
	" iif(:per_thread, thread_id, NULL) AS thread_id "

/*
 * Ends a subquery that feeds an aggregate. SQLite skips a view's unused joins only in a query that
 * does not aggregate, and a limit keeps it from merging the two.
 */
#define SQL_UNMERGED " LIMIT -1 "

/* One figure of spread(). SQLite works out an aggregate once, however often a query repeats it. */
#define SQL_FIGURE(durations, figure) " json_extract(spread(" durations "), '$." figure "') "

/* Aggregates the durations that are not NULL, under keys that start with `prefix`. */
#define SQL_SPREAD(durations, prefix) \
	SQL_FIGURE(durations, "avg") "AS " prefix "avg_ns," \
	SQL_FIGURE(durations, "min") "AS " prefix "min_ns," \
	SQL_FIGURE(durations, "max") "AS " prefix "max_ns," \
	SQL_FIGURE(durations, "median") "AS " prefix "median_ns," \
	SQL_FIGURE(durations, "stddev") "AS " prefix "stddev_ns "

/* Aggregates events, or groups of them, into a total, a count and COLUMNS_SPREAD. */
#define SQL_SUMMARY(durations) \
	SQL_FIGURE(durations, "count") "AS count," SQL_FIGURE(durations, "total") "AS total_ns," \
	SQL_SPREAD(durations, "") ", sum(cut) AS unfinished_count "

/* A whole query for COLUMNS_TOTALS, by name alone. It needs no sort. */
#define SQL_TOTALS(name, groups) \
	"SELECT interned(json_extract(value, '$.id')) AS name, NULL AS process_id," \
	"  NULL AS thread_id, json_extract(value, '$.count') AS count," \
	"  json_extract(value, '$.total') AS total_ns, json_extract(value, '$.max') AS max_ns," \
	"  1.0 * json_extract(value, '$.total') / json_extract(value, '$.count') AS avg_ns," \
	"  json_extract(value, '$.cut') AS unfinished_count " \
	"FROM json_each((SELECT totals_by(id, count, ns, max_ns, cut) FROM (" \
	"  SELECT intern(ifnull(" name ", '-')) AS id, count, ns, max_ns, cut" \
	"  FROM " groups SQL_UNMERGED ")))"

#define SQL_CHOSEN_SAMPLES \
	" SELECT thread_id, stack_id FROM samples" \
	" WHERE (:all_time OR in_window(time_ns, time_ns))" \
	"  AND (:all_threads OR thread_id IN chosen_threads) "

/* Aggregates rows with a stack_id, a count and ns into a COLUMN_STACKS. See stack_list.h. */
#define SQL_STACK_LIST(first_depth, runs_inward) \
	" json_group_array(json_array(stack_id, count, ns, " first_depth ", " runs_inward ")) "

/* What follows a pid of the row `t`, which among several hosts is ambiguous. */
#define SQL_AT_HOST \
	" iif(:several_hosts, ifnull(" \
	"  (SELECT '@' || host FROM processes WHERE process_id = t.process_id), ''), '') "

/* A row of `diagnostics` in words. */
#define SQL_DIAGNOSTIC(count) \
	" printf('%s%s [%s]', message," \
	"  iif(" count " > 0, printf(' (count: %,d)', " count "), ''), code) "

/* clang-format on */

#endif
