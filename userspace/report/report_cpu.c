/* Time on and off the CPU, by the code that it was spent in. --sort chooses what a row is. */
#include "userspace/report/common.h"
#include "userspace/report/waits.h"

/* clang-format off */
#define SQL_OWNER_KEYS "process_id, thread_id, command, state, call, idle"

/*
 * Reading a whole stack is slow, so beyond this many only the heavy ones all vote for their row's
 * Python line, and one in `stride` of the rest stands for the others.
 */
#define VOTING_STACKS "4000"

/*
 * Ends a query whose table `weight` has thread_id, stack_id, count, ns, max_ns, state, call, idle,
 * and the `depth` of the frame that the time is charged to. Stacks are expanded only once each
 * has a single row, and are then sorted by one number. `first` is where a tree of callers starts.
 */
#define SQL_BY_PLACE(first) \
	", owned AS MATERIALIZED (" \
	"  SELECT *, dense_rank() OVER (ORDER BY " SQL_OWNER_KEYS ") AS owner," \
	"    stack_place(stack_id, depth, :facets) AS own_place" \
	"  FROM (" \
	"    SELECT iif(:by_process, process_id, NULL) AS process_id," \
	"      iif(:by_thread, thread_id, NULL) AS thread_id," \
	"      iif(:by_comm, comm, NULL) AS command," \
	"      state, iif(:by_call, call, NULL) AS call, idle, stack_id, depth," \
	"      sum(count) AS count, sum(ns) AS ns, max(max_ns) AS max_ns" \
	"    FROM weight JOIN threads USING (thread_id) GROUP BY 1, 2, 3, 4, 5, 6, 7)" \
	"), poll AS (" \
	"  SELECT count(*) / " VOTING_STACKS " + 1 AS stride," \
	"    total(ns) / " VOTING_STACKS " AS heavy_ns FROM owned" \
	"), python AS (" \
	"  SELECT owner, own_place AS place," \
	"    nullif(heaviest(ifnull(stack_python(stack_id), 0)," \
	"      iif(ns >= heavy_ns, ns, ns * stride)), 0) AS python" \
	"  FROM owned, poll WHERE NOT :children AND (ns >= heavy_ns OR stack_id % stride = 0)" \
	"  GROUP BY 1, 2" \
	"), placed AS (" \
	"  SELECT owner << 32 | own_place AS row, 1 AS is_own, " first " AS first," \
	"    stack_id, count, ns, max_ns" \
	"  FROM owned WHERE NOT :children" \
	"  UNION ALL" \
	"  SELECT owner << 32 | key, own_place = CAST(key AS INTEGER), value - 1," \
	"    stack_id, count, ns, max_ns" \
	"  FROM owned, json_each(stack_places(stack_id, :facets)) WHERE :children" \
	"), summary AS (" \
	"  SELECT row >> 32 AS owner, row & 0xffffffff AS place, sum(count) AS count," \
	"    sum(ns) AS total_ns, sum(ns * is_own) AS self_ns, max(max_ns) AS max_ns," \
	     SQL_STACK_LIST("first", ":children") "FILTER (WHERE :stacks) AS stacks" \
	"  FROM placed GROUP BY row" \
	")" \
	"SELECT *, ifnull(100.0 * self_ns / total(self_ns) OVER (PARTITION BY idle), 0)" \
	"    AS self_percent," \
	"  place_name(place) AS name, place_module(place) AS module, place_file(place) AS file," \
	"  place_line(place) AS line, file_name(place_module(place)) AS module_text," \
	"  file_name(place_file(place)) || ifnull(':' || place_line(place), '') AS source_text," \
	"  place_name(python) AS python_function, place_file(python) AS python_file," \
	"  place_line(python) AS python_line," \
	"  file_name(place_file(python)) || ifnull(':' || place_line(python), '')" \
	"    || ifnull(' ' || nullif(place_name(python), place_name(place)), '') AS python_text " \
	"FROM summary JOIN (SELECT DISTINCT owner, " SQL_OWNER_KEYS " FROM owned) USING (owner)" \
	"  LEFT JOIN python USING (owner, place)"

/* Time in an inlined function goes to the symbol that holds it, unless its line is wanted. */
static const char cpu_sql[] =
	"WITH weight AS ("
	"  SELECT thread_id, stack_id, count(*) AS count, NULL AS max_ns, NULL AS state,"
	"    NULL AS call, 0 AS idle, iif(:by_source, 0, NULL) AS depth, count(*) * ifnull("
	"      (SELECT 1000000000 / value FROM meta WHERE key = 'sample_hz'), 0) AS ns"
	"  FROM (" SQL_CHOSEN_SAMPLES SQL_UNMERGED ") GROUP BY 1, 2"
	")"
	SQL_BY_PLACE("iif(:stacks, ifnull(depth, stack_symbol(stack_id)) + 1, 0)");

/* The innermost frame is always the scheduler's, so time is charged to the program's own code. */
static const char offcpu_sql[] =
	"WITH" SQL_OFF_CPU
	", stack_call AS MATERIALIZED ("
	"  SELECT stack_id, min(name) AS name FROM ("
	"    SELECT DISTINCT stack_id, coalesce(function, name) AS name FROM call_groups"
	"    WHERE" SQL_GROUP_IS_CHOSEN
	"  ) GROUP BY stack_id"
	"), weight AS ("
	"  SELECT off_cpu.*, stack_site(stack_id, name) AS depth,"
	"    coalesce(name, iif(stack_has(stack_id, 'handle_mm_fault'), '[page fault]', NULL))"
	"      AS call"
	"  FROM off_cpu LEFT JOIN stack_call USING (stack_id)"
	")"
	SQL_BY_PLACE("stack_id IS NULL");
/* clang-format on */

static const struct column overhead = { "percent", "Overhead", COLUMN_PERCENT,
					.unless = FACET_CHILDREN };
static const struct column children = { "percent", "Children", COLUMN_PERCENT,
					.facet = FACET_CHILDREN };
static const struct column self = { "self_percent", "Self", COLUMN_PERCENT,
				    .facet = FACET_CHILDREN };
static const struct column self_time = { "self_ns", .type = COLUMN_NS, .facet = FACET_CHILDREN };

static const struct column process_id = { "process_id", .type = COLUMN_ID, .facet = FACET_PROCESS };
static const struct column pid = { "pid", "PID", COLUMN_ID, .facet = FACET_PROCESS };
static const struct column thread_id = { "thread_id", .type = COLUMN_ID, .facet = FACET_THREAD };
static const struct column tid = { "tid", "TID", COLUMN_ID, .facet = FACET_THREAD };
static const struct column comm = { "comm", "Command", COLUMN_TEXT,
				    .facet = FACET_COMM | FACET_PROCESS, .expendable = 2 };
static const struct column label = { "label", "Label", COLUMN_TEXT, .facet = FACET_THREAD,
				     .sparse = true };

static const struct column module = { "module",
				      "Shared Object",
				      COLUMN_TEXT,
				      .facet = FACET_MODULE,
				      .alias = "dso",
				      .expendable = 2,
				      .shown_as = "module_text" };
static const struct column symbol = { "name",           "Symbol",
				      COLUMN_SIGNATURE, .facet = FACET_SYMBOL,
				      .alias = "sym",   .comfortable = 24 };
static const struct column file = { "file",
				    "Source",
				    COLUMN_TEXT,
				    .facet = FACET_SOURCE,
				    .alias = "srcline",
				    .shown_as = "source_text" };
static const struct column line = { "line", .type = COLUMN_ID, .facet = FACET_SOURCE };

static const struct column python_function = {
	"python_function",     "Mostly under",           COLUMN_TEXT,
	.facet = FACET_SYMBOL, .unless = FACET_CHILDREN, .expendable = 1,
	.comfortable = 16,     .sparse = true,           .shown_as = "python_text"
};
static const struct column python_file = { "python_file", .type = COLUMN_TEXT,
					   .facet = FACET_SYMBOL, .unless = FACET_CHILDREN };
static const struct column python_line = { "python_line", .type = COLUMN_ID, .facet = FACET_SYMBOL,
					   .unless = FACET_CHILDREN };

#define COLUMNS_SHARES  &overhead, &children, &self, &self_time
#define COLUMNS_THREADS &process_id, &pid, &thread_id, &tid, &comm, &label
#define COLUMNS_PLACE   &module, &symbol, &file, &line, &python_function, &python_file, &python_line

static const struct column cpu_time = { "total_ns", "Time", COLUMN_NS, .expendable = 4 };
static const struct column samples = { "count", "Samples", COLUMN_COUNT, .expendable = 3 };

static const struct column *const cpu_columns[] = {
	COLUMNS_SHARES, &cpu_time, &samples, COLUMNS_THREADS, COLUMNS_PLACE, &column_stacks, NULL,
};

const struct report report_cpu = {
	.name = "cpu",
	.title = "Functions, by samples on a CPU",
	.sql = cpu_sql,
	.columns = cpu_columns,
	.grouping = FACET_COMM | FACET_MODULE | FACET_SYMBOL,
	.weight = "total_ns",
	.whole = "self_ns",
	.events = "CPU samples",
	.events_from = "samples",
	.absence_codes = "'samples-off', 'samples-unavailable'",
	.needs_stacks = true,
};

static const struct column total = { "total_ns", "Time", .type = COLUMN_NS };
static const struct column waits = { "count", "Waits", COLUMN_COUNT, .expendable = 4 };
static const struct column state = { "state", "State", .type = COLUMN_TEXT };
static const struct column call = { "call", "Call", COLUMN_TEXT, .facet = FACET_CALL };

static const struct column *const offcpu_columns[] = {
	COLUMNS_SHARES,  &total, &waits,        &column_max,    &column_idle, &state,
	COLUMNS_THREADS, &call,  COLUMNS_PLACE, &column_stacks, NULL,
};

const struct report report_offcpu = {
	.name = "offcpu",
	.title = "Functions, by time off a CPU",
	.sql = offcpu_sql,
	.columns = offcpu_columns,
	.grouping = FACET_COMM | FACET_CALL | FACET_MODULE | FACET_SYMBOL,
	.weight = "total_ns",
	.whole = "self_ns",
	.apart = "idle",
	.apart_title = "Idle threads, which only waited for work",
	.events = "waits off a CPU",
	.events_from = "thread_totals WHERE runnable_ns OR sleeping_ns OR blocked_ns OR stopped_ns",
	.absence_codes = "'states-unavailable', 'states-partial'",
	.needs_stacks = true,
};
