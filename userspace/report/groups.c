#include "userspace/report/groups.h"

#include "correlate/macros.h"
#include "userspace/report/common.h"

/* clang-format off */
#define SQL_NS " window_ns(start_ns, end_ns) "

#define SQL_SUMMARY_TIMES " 1 AS in_time, count, total_ns AS ns, max_ns "
#define SQL_EVENT_TIMES \
	" in_window(start_ns, end_ns) AS in_time, 1 AS count," SQL_NS "AS ns," SQL_NS "AS max_ns "

#define SQL_SUMMARY_SPREAD(unfinished) SQL_SUMMARY_TIMES ", durations, " unfinished " AS cut "
#define SQL_EVENT_SPREAD(unfinished) \
	SQL_EVENT_TIMES "," SQL_NS "AS durations," \
	" (" unfinished " OR window_cuts(start_ns, end_ns)) IS TRUE AS cut "

static const struct view {
	const char *name;
	const char *keys;
	const char *from_summaries;
	const char *from_events;
} views[] = {
	{
		"call_groups", "thread_id, name, function, path, stack_id, futex",
		/* A summary knows what its calls waited for; an event knows where to look. */
		"ret_sign, errors, min_ns, sum_squares,"
		" running_ns, sleeping_ns, blocked_ns, NULL AS start_ns, NULL AS end_ns,"
		SQL_SUMMARY_SPREAD("unfinished_count") "FROM syscall_summaries",
		"sign(ret) AS ret_sign, failed IS TRUE AS errors," SQL_NS "AS min_ns,"
		" 1.0 *" SQL_NS "*" SQL_NS "AS sum_squares,"
		" NULL AS running_ns, NULL AS sleeping_ns, NULL AS blocked_ns, start_ns, end_ns,"
		SQL_EVENT_SPREAD("unfinished") "FROM nearby_syscalls",
	}, {
		"wait_groups", "thread_id, state, stack_id",
		SQL_SUMMARY_TIMES "FROM off_cpu_summaries",
		SQL_EVENT_TIMES "FROM nearby_states WHERE state NOT IN ('running', 'unknown')",
	}, {
		"cuda_call_groups", "thread_id, name, api, stack_id",
		SQL_SUMMARY_SPREAD("0") "FROM cuda_call_summaries",
		SQL_EVENT_SPREAD("0") "FROM cuda_calls",
	}, {
		"op_groups", "gpu_id, kind, name, bytes, source_memory, destination_memory",
		"thread_id, total_ns AS whole_ns," SQL_SUMMARY_SPREAD("0") "FROM gpu_op_summaries",
		SQL_LAUNCHER " AS thread_id, end_ns - start_ns AS whole_ns,"
		SQL_EVENT_SPREAD("0") "FROM gpu_ops AS op",
	}, {
		"range_groups", "thread_id, name, domain, style",
		SQL_SUMMARY_SPREAD("unfinished_count") "FROM nvtx_range_summaries",
		SQL_EVENT_SPREAD("unfinished") "FROM nvtx_ranges",
	},
};
/* clang-format on */

static int find_summaries(sqlite3 *db, bool *found)
{
	sqlite3_stmt *row;
	int code = sqlite3_prepare_v2(db, "SELECT 1 FROM meta WHERE key = 'summarised' AND value",
				      -1, &row, NULL);

	if (code)
		return code;
	*found = sqlite3_step(row) == SQLITE_ROW;
	return sqlite3_finalize(row);
}

static int define(sqlite3 *db, const struct view *view, bool from_summaries)
{
	char *const sql = sqlite3_mprintf(
		"CREATE TEMP VIEW %s AS SELECT process_id, %s, %s", view->name, view->keys,
		from_summaries ? view->from_summaries : view->from_events);
	const int code = sql ? sqlite3_exec(db, sql, NULL, NULL, NULL) : SQLITE_NOMEM;

	sqlite3_free(sql);
	return code;
}

int groups_define(sqlite3 *db, const struct filter *filter, bool *from_summaries)
{
	*from_summaries = false;

	int code = filter_has_all_time(filter) ? find_summaries(db, from_summaries) : SQLITE_OK;

	for (const struct view *view = views; !code && view < views + ARRAY_SIZE(views); view++)
		code = define(db, view, *from_summaries);
	return code;
}
