#include "userspace/report/syscall_parts.h"

/* clang-format off */
#define SQL_NAMED_PARTS SQL_SYSCALL_PARTS("name", "name", ":all_time")

static const char sql[] =
	"WITH" SQL_NAMED_PARTS "," SQL_CALL_SUMMARY("process_id") "SELECT * FROM call_summary";

/*
 * Splits calls by what their threads were doing. A call that was not kept never left the CPU, and
 * the summaries have the split of those that were. Without them, each is searched for waits. That
 * is slow, so beyond SEARCHES kept calls only the long ones all are, and one in `stride` of the
 * rest, picked by its start time, stands for the others.
 * Yields are never kept, though they leave the CPU: each is taken to run for as long as the median.
 */
#define SEARCHES "50000"

static const char top_sql[] =
	"WITH" SQL_NAMED_PARTS
	", summary AS ("
	"  SELECT name, sum(count) AS count, sum(errors) AS errors, max(scaled) AS total_estimated,"
	"    sum(count * kept) AS kept, total(total_ns * kept) AS kept_ns,"
	"    iif(name = 'sched_yield',"
	"      sum(count) * histogram_median(histogram, share, min_ns, max_ns)"
	"      FILTER (WHERE name = 'sched_yield'), total(total_ns * NOT kept)) AS other_ns"
	"  FROM part GROUP BY name HAVING sum(count) > 0"
	"), plan AS ("
	"  SELECT iif(:summarised, 0, CAST(sum(kept) / " SEARCHES " AS INTEGER)) + 1 AS stride,"
	"    total(kept_ns) / " SEARCHES " AS long_ns"
	"  FROM summary"
	"), searched AS MATERIALIZED ("
	"  SELECT thread_id, start_ns, end_ns, name, ns,"
	"    iif(ns >= (SELECT long_ns FROM plan), 1, (SELECT stride FROM plan)) AS weight"
	"  FROM kept_call"
	"  WHERE NOT :summarised AND (ns >= (SELECT long_ns FROM plan)"
	"    OR start_ns % 1000003 % (SELECT stride FROM plan) = 0)"
	"), found AS ("
	"  SELECT name, state, weight *"
	"    window_ns(max(wait.start_ns, call.start_ns), min(wait.end_ns, call.end_ns)) AS ns"
	"  FROM searched AS call CROSS JOIN thread_states AS wait USING (thread_id)"
	"  WHERE wait.start_ns >= ifnull(("
	"      SELECT start_ns FROM thread_states WHERE thread_id = call.thread_id"
	"        AND start_ns <= call.start_ns ORDER BY start_ns DESC LIMIT 1), 0)"
	"    AND wait.start_ns < call.end_ns AND wait.end_ns > call.start_ns AND state <> 'running'"
	     SQL_UNMERGED
	"), share AS ("
	"  SELECT name, running_ns, blocked_ns, sleeping_ns FROM kept_call WHERE :summarised"
	"  UNION ALL SELECT name, weight * ns, 0, 0 FROM searched"
	"  UNION ALL SELECT name, -ns, ns * (state = 'blocked'), ns * (state = 'sleeping') FROM found"
	")"
	"SELECT name, NULL AS process_id, NULL AS thread_id, count, errors, total_estimated,"
	"  kept AND (SELECT stride FROM plan) > 1 AS waits_estimated,"
	"  kept AND (SELECT stride FROM plan) > 1 OR total_estimated OR name = 'sched_yield'"
	"    AS running_estimated,"
	"  other_ns + ifnull(running_ns, 0) AS running_ns, ifnull(blocked_ns, 0) AS blocked_ns,"
	"  ifnull(sleeping_ns, 0) AS sleeping_ns "
	"FROM summary LEFT JOIN ("
	"  SELECT name, total(running_ns) AS running_ns, total(blocked_ns) AS blocked_ns,"
	"    total(sleeping_ns) AS sleeping_ns"
	"  FROM share GROUP BY name"
	") USING (name) WHERE other_ns OR NOT kept_ns OR running_ns OR blocked_ns OR sleeping_ns";
/* clang-format on */

static const struct column name = { "name", "Syscall", .type = COLUMN_TEXT };

static const struct column *const columns[] = {
	&column_percent,
	&column_call_total,
	&column_call_count,
	&column_errors,
	COLUMNS_SPREAD,
	COLUMNS_ESTIMATED,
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
	.absence_codes = "'syscalls-unavailable'",
};

static const struct column running = { "running_ns", "Running", COLUMN_NS,
				       .estimated_if = "running_estimated" };
static const struct column blocked = { "blocked_ns", "Blocked", COLUMN_NS,
				       .estimated_if = "waits_estimated" };
static const struct column sleeping = { "sleeping_ns", "Sleeping",
					COLUMN_NS,     .expendable = 1,
					.idle = true,  .estimated_if = "waits_estimated" };

static const struct column *const top_columns[] = {
	&running, &blocked, &sleeping, &column_call_count, &column_errors, &name, NULL,
};

const struct report report_syscalls_top = {
	.name = "syscalls",
	.title = "Syscalls, by time on a CPU or blocked",
	.sql = top_sql,
	.columns = top_columns,
	.grain = GRAIN_TRACE,
	.weight = "running_ns + blocked_ns",
	.is_spare = true,
};
