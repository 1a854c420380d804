#include "userspace/report/nearby.h"

#include <stdlib.h>

#include "correlate/key_map.h"

/* clang-format off */
static const char whole_sql[] =
	"CREATE TEMP VIEW nearby_states AS SELECT * FROM thread_states;"
	"CREATE TEMP VIEW nearby_syscalls AS SELECT * FROM syscalls;";

#define SQL_EACH_THREAD " SELECT * FROM (SELECT thread_id FROM threads) AS t CROSS JOIN "

/* States do not overlap, so only the last that starts before the window can reach into it. */
#define SQL_WINDOWED \
	"CREATE TEMP VIEW nearby_states AS" SQL_EACH_THREAD "thread_states USING (thread_id)" \
	"  WHERE start_ns >= ifnull((" \
	"      SELECT start_ns FROM thread_states WHERE thread_id = t.thread_id AND start_ns < %lld" \
	"      ORDER BY start_ns DESC LIMIT 1), %lld)" \
	"    AND start_ns < %lld;" \
	"CREATE TEMP VIEW nearby_syscalls AS" SQL_EACH_THREAD "syscalls USING (thread_id)" \
	"  WHERE start_ns >= first_call_ns(t.thread_id) AND start_ns < %lld;"

/* Imported calls may nest, so this takes a scan. Its answer is kept for the next query. */
static const char first_call_sql[] =
	"SELECT start_ns FROM syscalls WHERE thread_id = ?1 AND (end_ns > ?2 OR start_ns >= ?2) "
	"ORDER BY start_ns LIMIT 1";
/* clang-format on */

struct first_calls {
	int64_t from_ns;
	struct key_map by_thread;
};

static int find_first_call(sqlite3 *db, int64_t thread_id, int64_t from_ns, int64_t *start_ns)
{
	sqlite3_stmt *row;
	int code = sqlite3_prepare_v2(db, first_call_sql, -1, &row, NULL);

	if (!code)
		code = sqlite3_bind_int64(row, 1, thread_id) ?: sqlite3_bind_int64(row, 2, from_ns);
	*start_ns =
		!code && sqlite3_step(row) == SQLITE_ROW ? sqlite3_column_int64(row, 0) : from_ns;
	return sqlite3_finalize(row) ?: code;
}

static void first_call_ns(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	struct first_calls *const calls = sqlite3_user_data(context);
	const int64_t thread_id = sqlite3_value_int64(argv[0]);
	int64_t *known = key_map_get(&calls->by_thread, (uint64_t)thread_id);

	(void)argc;
	if (known) {
		sqlite3_result_int64(context, *known);
		return;
	}

	int64_t start_ns;
	const int code = find_first_call(sqlite3_context_db_handle(context), thread_id,
					 calls->from_ns, &start_ns);

	if (code) {
		sqlite3_result_error_code(context, code);
		return;
	}
	/* Without memory to keep it, it is found again. */
	known = key_map_put_new(&calls->by_thread, (uint64_t)thread_id, sizeof(*known));
	if (known)
		*known = start_ns;
	sqlite3_result_int64(context, start_ns);
}

static void free_first_calls(void *pointer)
{
	struct first_calls *const calls = pointer;

	key_map_clear(&calls->by_thread, free);
	free(calls);
}

static int register_first_call(sqlite3 *db, int64_t from_ns)
{
	struct first_calls *const calls = calloc(1, sizeof(*calls));

	if (!calls)
		return SQLITE_NOMEM;
	calls->from_ns = from_ns;
	/* This calls free_first_calls() even if it fails. */
	return sqlite3_create_function_v2(db, "first_call_ns", 1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
					  calls, first_call_ns, NULL, NULL, free_first_calls);
}

int nearby_define(sqlite3 *db, const struct filter *filter)
{
	if (filter_has_all_time(filter))
		return sqlite3_exec(db, whole_sql, NULL, NULL, NULL);

	const long long from = filter->has_from ? filter->from_ns : INT64_MIN;
	const long long to = filter->has_to ? filter->to_ns : INT64_MAX;
	char *const sql = sqlite3_mprintf(SQL_WINDOWED, from, from, to, to);
	int code = sql ? register_first_call(db, from) : SQLITE_NOMEM;

	if (!code)
		code = sqlite3_exec(db, sql, NULL, NULL, NULL);
	sqlite3_free(sql);
	return code;
}
