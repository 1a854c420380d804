#include "userspace/report/common.h"

/* clang-format off */

/*
 * Every chosen call, once, in a part that stands for one call or many. Counting intervals are few
 * and serve whenever they can. Under --time a kept call is cut exactly; an interval whose calls
 * were not kept gives the share of them that the window covers of it.
 */
#define SQL_SYSCALL_PARTS \
	"WITH counted AS (" \
	"  SELECT *, window_cuts(start_ns, end_ns) AS scaled, iif(window_cuts(start_ns, end_ns)," \
	"    round(1.0 * count * window_ns(start_ns, end_ns) / (end_ns - start_ns)) / count," \
	"    1) AS share" \
	"  FROM syscall_totals" \
	"  WHERE (:all_time OR NOT kept) AND in_window(start_ns, end_ns)" \
	"    AND thread_id IN chosen_threads" \
	"), kept_call AS NOT MATERIALIZED (" \
	"  SELECT process_id, thread_id, name, failed," SQL_EVENT_FIGURES("unfinished IS TRUE") \
	"  FROM syscalls WHERE thread_id IN chosen_threads AND in_window(start_ns, end_ns)" \
	"), part AS (" \
	"  SELECT process_id, thread_id, name, kept, scaled, histogram, share," \
	"    iif(scaled, round(count * share), count) AS count," \
	"    iif(scaled, round(errors * share), errors) AS errors," \
	"    iif(scaled, round(total_ns * share), total_ns) AS total_ns," \
	"    iif(share > 0, min_ns, NULL) AS min_ns, iif(share > 0, max_ns, NULL) AS max_ns," \
	"    sum_squares * share AS sum_squares, unfinished_count" \
	"  FROM counted" \
	"  UNION ALL" \
	"  SELECT process_id, thread_id, name, 1, 0, NULL, 1," \
	"    1, failed IS TRUE, ns, ns, ns, 1.0 * ns * ns, cut" \
	"  FROM kept_call WHERE NOT :all_time" \
	")"

static const char syscalls_sql[] =
	SQL_SYSCALL_PARTS
	", summary AS ("
	"  SELECT process_id, iif(:per_thread, thread_id, 0) AS owner, name, min(kept) AS all_kept,"
	"    max(scaled) AS total_estimated, sum(count) AS count, sum(errors) AS errors,"
	"    sum(total_ns) AS total_ns, min(min_ns) AS min_ns, max(max_ns) AS max_ns,"
	"    pooled_deviation(count, total_ns, sum_squares) AS pooled_ns,"
	"    histogram_median(histogram, share, min_ns, max_ns) AS guess_ns,"
	"    sum(unfinished_count) AS unfinished_count"
	"  FROM part GROUP BY 1, 2, 3 HAVING sum(count) > 0"
	"), exact AS ("
	"  SELECT process_id, owner, name, exact_median(ns) AS exact_ns, deviation(ns) AS spread_ns"
	"  FROM ("
	"    SELECT process_id, iif(:per_thread, thread_id, 0) AS owner, name, ns FROM kept_call"
	"    WHERE (+process_id, owner, +name) IN"
	"      (SELECT process_id, owner, name FROM summary WHERE all_kept)" SQL_UNMERGED
	"  ) GROUP BY 1, 2, 3"
	")"
	"SELECT summary.*, iif(:per_thread, owner, NULL) AS thread_id,"
	"  1.0 * total_ns / count AS avg_ns, coalesce(spread_ns, pooled_ns) AS stddev_ns,"
	"  coalesce(exact_ns, guess_ns) AS median_ns, exact_ns IS NULL AS median_estimated "
	"FROM summary LEFT JOIN exact USING (process_id, owner, name)";

/*
 * A call's time on a CPU is what remains once the thread's waits inside it are taken away. A wait
 * lies in the last kept call that began before it, unless that one had ended.
 */
static const char syscall_costs_sql[] =
	SQL_SYSCALL_PARTS
	", wait AS ("
	"  SELECT name, sum(ns) AS off_cpu_ns, sum(iif(state = 'blocked', ns, 0)) AS blocked_ns,"
	"    sum(iif(state = 'sleeping', ns, 0)) AS sleeping_ns"
	"  FROM ("
	"    SELECT state, window_ns(start_ns, end_ns) AS ns, ("
	"      SELECT iif(call.end_ns > wait.start_ns, name, NULL) FROM syscalls AS call"
	"      WHERE call.thread_id = wait.thread_id AND call.start_ns <= wait.start_ns"
	"      ORDER BY call.start_ns DESC LIMIT 1) AS name"
	"    FROM thread_states AS wait"
	"    WHERE thread_id IN chosen_threads AND state <> 'running'"
	"      AND in_window(start_ns, end_ns)" SQL_UNMERGED
	"  ) GROUP BY name"
	")"
	"SELECT name, NULL AS process_id, NULL AS thread_id, count, errors, total_estimated,"
	"  max(total_ns - ifnull(off_cpu_ns, 0), 0) AS running_ns,"
	"  ifnull(blocked_ns, 0) AS blocked_ns, ifnull(sleeping_ns, 0) AS sleeping_ns "
	"FROM ("
	"  SELECT name, sum(count) AS count, sum(errors) AS errors, sum(total_ns) AS total_ns,"
	"    max(scaled) AS total_estimated"
	"  FROM part GROUP BY name HAVING sum(count) > 0"
	") LEFT JOIN wait USING (name)";
/* clang-format on */

static const struct column total = { "total_ns", "Total", COLUMN_NS,
				     .estimated_if = "total_estimated",
				     .cut_if = "unfinished_count" };
static const struct column calls = { "count", "Calls", COLUMN_COUNT,
				     .estimated_if = "total_estimated" };
static const struct column total_estimated = { "total_estimated", .type = COLUMN_FLAG };
static const struct column median_estimated = { "median_estimated", .type = COLUMN_FLAG };
static const struct column name = { "name", "Syscall", .type = COLUMN_TEXT };

static const struct column *const syscalls_columns[] = {
	&column_percent,
	&total,
	&calls,
	&column_errors,
	COLUMNS_SPREAD,
	&total_estimated,
	&median_estimated,
	COLUMNS_IDENTITY,
	&name,
	NULL,
};

const struct report report_syscalls = {
	.name = "syscalls",
	.title = "Syscalls, by time from entry to return, sleep included",
	.sql = syscalls_sql,
	.columns = syscalls_columns,
	.grain = GRAIN_PROCESS,
	.weight = "total_ns",
	.events = "syscalls",
	.events_from = "syscall_totals",
};

static const struct column running = { "running_ns", "Running", COLUMN_NS,
				       .estimated_if = "total_estimated" };
static const struct column blocked = { "blocked_ns", "Blocked", .type = COLUMN_NS };
static const struct column sleeping = { "sleeping_ns", "Sleeping", COLUMN_NS, .expendable = 1,
					.idle = true };

static const struct column *const syscall_costs_columns[] = {
	&running, &blocked, &sleeping, &calls, &column_errors, &name, NULL,
};

const struct report report_syscall_costs = {
	.name = "syscalls",
	.title = "Syscalls, by time on a CPU or blocked",
	.sql = syscall_costs_sql,
	.columns = syscall_costs_columns,
	.grain = GRAIN_TRACE,
	.weight = "running_ns + blocked_ns",
	.events = "syscalls",
	.events_from = "syscall_totals",
};
