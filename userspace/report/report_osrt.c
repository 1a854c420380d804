#include "userspace/report/syscall_parts.h"
#include "userspace/report/waits.h"

/* clang-format off */
#define SQL_FUNCTION_PARTS SQL_SYSCALL_PARTS("name", "coalesce(function, name)", "0")

static const char sql[] =
	"WITH" SQL_FUNCTION_PARTS "," SQL_CALL_SUMMARY("process_id") "," SQL_IDLE_THREADS
	", idling AS ("
	"  SELECT process_id AS process_key," SQL_THREAD_KEY "AS thread_key, label AS name,"
	"    sum(ns) AS idle_ns"
	"  FROM kept_call WHERE" SQL_CALL_IS_IDLE "GROUP BY 1, 2, 3"
	"), by_stack AS ("
	"  SELECT process_id AS process_key," SQL_THREAD_KEY "AS thread_key, name, stack_id,"
	"    sum(count) AS count, sum(ns) AS ns"
	"  FROM ("
	"    SELECT process_id, thread_id, label AS name, stack_id, count, ns FROM kept_call"
	"    WHERE :stacks"
	"    UNION ALL"
	"    SELECT process_id, thread_id, name, NULL, round(count * share),"
	"      round(total_ns * share)"
	"    FROM counted WHERE :stacks AND share > 0"
	"  ) GROUP BY 1, 2, 3, 4"
	"), listed AS ("
	"  SELECT process_key, thread_key, name,"
	     SQL_STACK_LIST("stack_caller(stack_id, name)", "0") "AS stacks"
	"  FROM by_stack GROUP BY 1, 2, 3"
	")"
	"SELECT call_summary.*, stacks, ifnull(idle_ns, 0) AS idle_ns, idle_ns IS total_ns AS idle,"
	"  nullif(idle_ns, total_ns) AS idle_part_ns "
	"FROM call_summary LEFT JOIN idling USING (process_key, thread_key, name)"
	"  LEFT JOIN listed USING (process_key, thread_key, name)";

/* Processes of one name share a row: a build runs hundreds of compilers. */
static const char top_sql[] =
	"WITH" SQL_FUNCTION_PARTS "," SQL_IDLE_THREADS
	", by_process AS ("
	"  SELECT process_id, interned(name_id) AS name, sum(count) AS count, sum(ns) AS ns,"
	"    max(max_ns) AS max_ns, sum(cut) AS cut, max(scaled) AS scaled"
	"  FROM ("
	"    SELECT process_id, intern(label) AS name_id, count, ns, max_ns, cut, 0 AS scaled"
	"    FROM kept_call WHERE NOT" SQL_CALL_IS_IDLE
	"    UNION ALL"
	"    SELECT process_id, intern(name), round(count * share), round(total_ns * share),"
	"      max_ns, 0, scaled"
	"    FROM counted WHERE share > 0"
	"  ) GROUP BY process_id, name_id"
	")"
	"SELECT NULL AS process_id, NULL AS thread_id, name, sum(count) AS count,"
	"  comm || iif(count(*) > 1, printf(' (%,d)', count(*)), '') AS command,"
	"  sum(ns) AS total_ns, total(ns) / sum(count) AS avg_ns, max(max_ns) AS max_ns,"
	"  sum(cut) AS unfinished_count, max(scaled) AS total_estimated "
	"FROM by_process JOIN processes USING (process_id) GROUP BY comm, name";
/* clang-format on */

static const struct column idle_time = { "idle_ns",      "Idle",       COLUMN_NS,
					 .sparse = true, .idle = true, .shown_as = "idle_part_ns" };
static const struct column name = { "name", "Function", .type = COLUMN_TEXT };

static const struct column *const columns[] = {
	&column_percent,   &column_call_total,
	&idle_time,        &column_call_count,
	&column_errors,    COLUMNS_SPREAD,
	COLUMNS_ESTIMATED, &column_idle,
	COLUMNS_IDENTITY,  &name,
	&column_stacks,    NULL,
};

const struct report report_osrt = {
	.name = "osrt",
	.title = "OS runtime calls, by time in the kernel, sleep included",
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_PROCESS,
	.weight = "iif(idle, total_ns, total_ns - idle_ns)",
	.apart = "idle",
	.apart_title = "Idle threads, which only waited for work",
	.events = "syscalls",
	.events_from = "syscall_totals",
	.absence_codes = "'syscalls-unavailable'",
	.needs_stacks = true,
};

static const struct column command = { "command", "Command", COLUMN_TEXT, .expendable = 1 };

static const struct column *const top_columns[] = {
	&column_percent,
	&column_call_total,
	&column_call_count,
	&column_avg,
	&column_max,
	&command,
	&name,
	NULL,
};

const struct report report_osrt_top = {
	.name = "osrt",
	.title = "OS runtime calls, with sleep but not idle threads",
	.sql = top_sql,
	.columns = top_columns,
	.grain = GRAIN_TRACE,
	.weight = "total_ns",
};
