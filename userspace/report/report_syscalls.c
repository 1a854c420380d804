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
	"  SELECT process_id, thread_id, name, start_ns, end_ns, failed," \
	     SQL_EVENT_FIGURES("unfinished") \
	"  FROM syscalls" \
	"  WHERE thread_id IN chosen_threads AND (:all_time OR in_window(start_ns, end_ns))" \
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

static const char sql[] =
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
 * Splits calls by what their threads were doing. A call that was not kept never left the CPU; a
 * kept one is searched for waits. Searching is slow, so beyond SEARCHES kept calls only the long
 * ones all are, and one in `stride` of the rest, picked by its start time, stands for the others.
 */
#define SEARCHES "50000"

static const char top_sql[] =
	SQL_SYSCALL_PARTS
	", summary AS ("
	"  SELECT name, sum(count) AS count, sum(errors) AS errors, max(scaled) AS total_estimated,"
	"    sum(count * kept) AS kept, total(total_ns * kept) AS kept_ns,"
	"    total(total_ns * NOT kept) AS other_ns"
	"  FROM part GROUP BY name HAVING sum(count) > 0"
	"), plan AS ("
	"  SELECT CAST(sum(kept) / " SEARCHES " AS INTEGER) + 1 AS stride,"
	"    total(kept_ns) / " SEARCHES " AS long_ns"
	"  FROM summary"
	"), searched AS MATERIALIZED ("
	"  SELECT thread_id, start_ns, end_ns, name, ns,"
	"    iif(ns >= (SELECT long_ns FROM plan), 1, (SELECT stride FROM plan)) AS weight"
	"  FROM kept_call"
	"  WHERE ns >= (SELECT long_ns FROM plan)"
	"    OR start_ns % 1000003 % (SELECT stride FROM plan) = 0"
	"), share AS ("
	"  SELECT name, 'running' AS state, weight * ns AS ns FROM searched"
	"  UNION ALL"
	"  SELECT name, state, weight * window_ns(wait.start_ns, min(wait.end_ns, call.end_ns))"
	"  FROM searched AS call CROSS JOIN thread_states AS wait USING (thread_id)"
	"  WHERE wait.start_ns >= call.start_ns AND wait.start_ns < call.end_ns"
	"    AND state <> 'running'"
	")"
	"SELECT name, NULL AS process_id, NULL AS thread_id, count, errors, total_estimated,"
	"  kept AND (SELECT stride FROM plan) > 1 AS waits_estimated,"
	"  kept AND (SELECT stride FROM plan) > 1 OR total_estimated AS running_estimated,"
	"  other_ns + ifnull(running_ns, 0) AS running_ns, ifnull(blocked_ns, 0) AS blocked_ns,"
	"  ifnull(sleeping_ns, 0) AS sleeping_ns "
	"FROM summary LEFT JOIN ("
	"  SELECT name, total(iif(state = 'running', ns, -ns)) AS running_ns,"
	"    total(ns * (state = 'blocked')) AS blocked_ns,"
	"    total(ns * (state = 'sleeping')) AS sleeping_ns"
	"  FROM share GROUP BY name"
	") USING (name)";
/* clang-format on */

static const struct column total = { "total_ns", "Total", COLUMN_NS,
				     .estimated_if = "total_estimated",
				     .cut_if = "unfinished_count" };
static const struct column calls = { "count", "Calls", COLUMN_COUNT,
				     .estimated_if = "total_estimated" };
static const struct column total_estimated = { "total_estimated", .type = COLUMN_FLAG };
static const struct column median_estimated = { "median_estimated", .type = COLUMN_FLAG };
static const struct column name = { "name", "Syscall", .type = COLUMN_TEXT };

static const struct column *const columns[] = {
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
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_PROCESS,
	.weight = "total_ns",
	.events = "syscalls",
	.events_from = "syscall_totals",
};

static const struct column running = { "running_ns", "Running", COLUMN_NS,
				       .estimated_if = "running_estimated" };
static const struct column blocked = { "blocked_ns", "Blocked", COLUMN_NS,
				       .estimated_if = "waits_estimated" };
static const struct column sleeping = { "sleeping_ns", "Sleeping",
					COLUMN_NS,     .expendable = 1,
					.idle = true,  .estimated_if = "waits_estimated" };

static const struct column *const top_columns[] = {
	&running, &blocked, &sleeping, &calls, &column_errors, &name, NULL,
};

const struct report report_syscalls_top = {
	.name = "syscalls",
	.title = "Syscalls, by time on a CPU or blocked",
	.sql = top_sql,
	.columns = top_columns,
	.grain = GRAIN_TRACE,
	.weight = "running_ns + blocked_ns",
};
