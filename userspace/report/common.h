/* The columns and the pieces of SQL that several reports share. */
#ifndef USERSPACE_REPORT_COMMON_H
#define USERSPACE_REPORT_COMMON_H

#include "userspace/report/report.h"

extern const struct column column_process_id, column_pid, column_thread_id, column_tid, column_comm;
extern const struct column column_percent, column_total, column_calls, column_count, column_errors;
extern const struct column column_avg, column_median, column_min, column_max, column_stddev;
extern const struct column column_unfinished;

#define COLUMNS_IDENTITY \
	&column_process_id, &column_pid, &column_thread_id, &column_tid, &column_comm

#define COLUMNS_SPREAD \
	&column_avg, &column_median, &column_min, &column_max, &column_stddev, &column_unfinished

/* What SQL_SUMMARY needs of an event, given its `start_ns` and `end_ns`. */
#define SQL_EVENT_FIGURES(unfinished)          \
	" window_ns(start_ns, end_ns) AS ns, " \
	"(" unfinished " OR window_cuts(start_ns, end_ns)) AS cut "

/* Aggregates events into column_total, column_count and COLUMNS_SPREAD. */
#define SQL_SUMMARY                                                                      \
	" count(*) AS count, sum(ns) AS total_ns, avg(ns) AS avg_ns, min(ns) AS min_ns," \
	" max(ns) AS max_ns, exact_median(ns) AS median_ns, deviation(ns) AS stddev_ns," \
	" sum(cut) AS unfinished_count "

/* An event's owner, if rows are to be split by it. */
#define SQL_OWNER(thread_id)                                 \
	" iif(:per_thread, process_id, NULL) AS process_id," \
	" iif(:per_thread, " thread_id ", NULL) AS thread_id "

/*
 * Ends a subquery that feeds an aggregate. SQLite skips a view's unused joins only in a query that
 * does not aggregate, and a limit keeps it from merging the two.
 */
#define SQL_UNMERGED " LIMIT -1 "

/* For a row of `gpu_ops AS op`. One whose launch was not recorded belongs to its process. */
#define SQL_LAUNCHER "(SELECT thread_id FROM cuda_calls WHERE call_id = op.call_id)"
#define SQL_OP_IS_CHOSEN                                                                     \
	" (:all_threads OR coalesce("                                                        \
	"  (SELECT thread_id IN chosen_threads FROM cuda_calls WHERE call_id = op.call_id)," \
	"  op.process_id IN chosen_processes)) "

#endif
