#include "userspace/report/common.h"

#define TOP_ROWS 3

static const struct column cause = { "name", "Cause", .type = COLUMN_TEXT };
static const struct column idle = { "total_ns", "Idle", .type = COLUMN_NS };
static const struct column culprit = { "culprit", "Mostly", COLUMN_TEXT, .sparse = true };

static const struct column *const columns[] = { &column_percent, &idle, &cause, &culprit, NULL };

/* clang-format off */
static const char sql[] =
	"WITH part AS ("
	"  SELECT cause, thread_id, call, sum(ns) AS ns FROM ("
	"    SELECT cause, thread_id, call, iif(:all_time, idle_ns,"
	"      CAST(1.0 * idle_ns * window_ns(start_ns, end_ns) / (end_ns - start_ns) AS INTEGER)) AS ns"
	"    FROM gpu_stalls WHERE (:all_time OR in_window(start_ns, end_ns))"
	"      AND (:all_threads OR waiter_thread_id IN chosen_threads)" SQL_UNMERGED
	"  ) GROUP BY cause, thread_id, call"
	") SELECT NULL AS process_id, NULL AS thread_id, cause AS name, total_ns,"
	"  ifnull(comm, 'thread') || ' (' || tid || ')' || ifnull(' in ' || call, '') AS culprit "
	"FROM (SELECT cause, thread_id, call, max(ns), sum(ns) AS total_ns FROM part GROUP BY cause)"
	" LEFT JOIN threads USING (thread_id) WHERE total_ns";
/* clang-format on */

/* Only the overview has it: `gtrace why` is the whole report. */
const struct report report_stalls_top = {
	.name = "why",
	.title = "GPU idle time, by cause",
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_TRACE,
	.weight = "total_ns",
	.top_rows = TOP_ROWS,
	.needs_cuda = true,
};
