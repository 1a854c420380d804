#include "userspace/report/common.h"

static const struct column running = { "running_ns", "Running", .type = COLUMN_NS };
static const struct column runnable = { "runnable_ns", "Runnable", .type = COLUMN_NS };
static const struct column blocked = { "blocked_ns", "Blocked", COLUMN_NS, .expendable = 2 };
static const struct column sleeping = { "sleeping_ns", "Sleeping", COLUMN_NS, .expendable = 3,
					.idle = true };
static const struct column stopped = { "stopped_ns",    "Stopped",      COLUMN_NS,
				       .expendable = 4, .sparse = true, .idle = true };
static const struct column unknown = { "unknown_ns", "Unknown", COLUMN_NS, .sparse = true };
static const struct column lifetime = { "lifetime_ns", "Lifetime", COLUMN_NS, .expendable = 6 };
static const struct column switches = { "switches", "Switches", COLUMN_COUNT, .expendable = 4 };
static const struct column worst_wait = { "max_runnable_ns", "MaxWait", COLUMN_NS,
					  .expendable = 3 };
static const struct column pid = { "pid", "PID", COLUMN_ID, .expendable = 4 };

/* clang-format off */
#define SQL_STATE_TOTAL(state) " sum(iif(state = '" state "', ns, 0)),"

/* A row per thread. Only --time has to read the states themselves. */
#define SQL_THREAD_TIMES \
	"WITH traced AS (" \
	"  SELECT thread_id FROM threads WHERE traced AND thread_id IN chosen_threads" \
	"), thread_time AS (" \
	"  SELECT thread_id, running_ns, runnable_ns, sleeping_ns, blocked_ns, stopped_ns," \
	"    unknown_ns, switches, max_runnable_ns" \
	"  FROM thread_totals WHERE :all_time AND thread_id IN traced" \
	"  UNION ALL" \
	"  SELECT thread_id," \
	     SQL_STATE_TOTAL("running") SQL_STATE_TOTAL("runnable") SQL_STATE_TOTAL("sleeping") \
	     SQL_STATE_TOTAL("blocked") SQL_STATE_TOTAL("stopped") SQL_STATE_TOTAL("unknown") \
	"    sum(state = 'running'), max(iif(state = 'runnable', ns, 0))" \
	"  FROM (" \
	"    SELECT thread_id, state, window_ns(start_ns, end_ns) AS ns FROM nearby_states" \
	"    WHERE NOT :all_time AND thread_id IN traced AND in_window(start_ns, end_ns)" \
	     SQL_UNMERGED \
	"  ) GROUP BY thread_id" \
	")"

static const char sql[] =
	SQL_THREAD_TIMES
	"SELECT thread_time.*, process_id, running_ns + runnable_ns + sleeping_ns + blocked_ns"
	"  + stopped_ns + unknown_ns AS lifetime_ns "
	"FROM thread_time JOIN threads USING (thread_id)";

/*
 * A build runs hundreds of short compilers, which matter only together. An import with no states
 * would have rows of nothing but unknown time.
 */
static const char top_sql[] =
	SQL_THREAD_TIMES
	", crowd AS (SELECT comm FROM processes WHERE traced GROUP BY comm HAVING count(*) > 8)"
	"SELECT iif(count(DISTINCT process_id) = 1, process_id, NULL) AS process_id,"
	"  NULL AS thread_id, count(*) AS threads,"
	"  iif(count(DISTINCT process_id) = 1, p.comm,"
	"    printf('%s (%,d processes)', p.comm, count(DISTINCT process_id))) AS name,"
	"  sum(running_ns) AS running_ns, sum(runnable_ns) AS runnable_ns,"
	"  sum(blocked_ns) AS blocked_ns, sum(sleeping_ns) AS sleeping_ns,"
	"  sum(stopped_ns) AS stopped_ns, sum(unknown_ns) AS unknown_ns "
	"FROM thread_time JOIN threads USING (thread_id) JOIN processes AS p USING (process_id) "
	"GROUP BY p.comm, iif(p.comm IN crowd, NULL, process_id) "
	"HAVING sum(running_ns + runnable_ns + blocked_ns + sleeping_ns + stopped_ns)"
	"  OR NOT EXISTS (SELECT 1 FROM meta WHERE key = 'source')";
/* clang-format on */

static const struct column *const columns[] = {
	&column_percent,    &running, &runnable,         &blocked,    &sleeping,
	&stopped,           &unknown, &lifetime,         &switches,   &worst_wait,
	&column_process_id, &pid,     &column_thread_id, &column_tid, &column_comm,
	&column_label,      NULL,
};

const struct report report_sched = {
	.name = "sched",
	.title = "Threads, by time on a CPU",
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_THREAD,
	.weight = "running_ns",
	.events = "thread states",
	.events_from = "thread_totals",
	.absence_codes = "'states-unavailable'",
};

static const struct column threads = { "threads", "Threads", COLUMN_COUNT, .expendable = 5 };
static const struct column process_name = { "name", "Command", .type = COLUMN_TEXT };

static const struct column *const top_columns[] = {
	&running, &runnable, &blocked, &sleeping,     &stopped,
	&unknown, &threads,  &pid,     &process_name, NULL,
};

const struct report report_sched_top = {
	.name = "sched",
	.title = "Processes, by time on a CPU, waiting for one, or blocked",
	.sql = top_sql,
	.columns = top_columns,
	.grain = GRAIN_PROCESS,
	.weight = "running_ns + runnable_ns + blocked_ns",
};
