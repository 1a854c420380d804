#include "userspace/report/events.h"

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/report/common.h"

/* clang-format off */
#define SQL_EVENT_COLUMNS \
	"source, time, ns, unfinished, process, thread, kind, detail, signature, other"

#define SQL_THREAD_EVENT(condition) \
	"time_ns, NULL, 0, process_id, thread_id, event," \
	"  iif(event = 'exit', '', comm), NULL, NULL " \
	"FROM thread_events WHERE in_window(time_ns, time_ns) AND thread_id IN chosen_threads" \
	"  AND " condition

#define SQL_SAMPLED "stack_place(stack_id, NULL, -1)"

/*
 * Each source is a query less its SELECT, and yields SQL_EVENT_COLUMNS after `source`. The detail
 * is followed by `signature`, a name from intern(), or by the name of the `other` thread. Events
 * of one instant come in the order of their sources, which puts a cause before its effect.
 */
static const char *const sources[] = {
	"start_ns, nullif(end_ns - start_ns, 0), 0, process_id, NULL, severity,"
	   SQL_DIAGNOSTIC("count") ", NULL, NULL "
	"FROM diagnostics WHERE (start_ns IS NULL OR in_window(start_ns, ifnull(end_ns, start_ns)))"
	"  AND (:all_threads OR process_id IS NULL OR process_id IN"
	"    (SELECT process_id FROM threads WHERE thread_id IN chosen_threads))",

	SQL_THREAD_EVENT("event <> 'exit'"),

	"start_ns, end_ns - start_ns, unfinished, process_id, thread_id, state,"
	"  CASE WHEN state = 'running' THEN 'on CPU ' || cpu"
	"    WHEN preempted_by_thread_id NOT NULL THEN 'preempted by '"
	"    WHEN wake_source = 'hardirq' THEN 'woken by an interrupt'"
	"    WHEN wake_source = 'softirq'"
	"      THEN 'woken by a softirq' || iif(waker_thread_id IS NULL, '', ' from ')"
	"    WHEN waker_thread_id NOT NULL THEN 'woken by ' END,"
	"  NULL, iif(state = 'running' OR wake_source = 'hardirq', NULL,"
	"    coalesce(preempted_by_thread_id, waker_thread_id))"
	"FROM nearby_states WHERE in_window(start_ns, end_ns) AND thread_id IN chosen_threads",

	"start_ns, end_ns - start_ns, unfinished, process_id, thread_id, 'nvtx',"
	"  ifnull(domain || ': ', '') || name, NULL, NULL FROM nvtx_ranges WHERE" SQL_IS_CHOSEN,

	"time_ns, NULL, 0, process_id, thread_id, 'mark', ifnull(domain || ': ', '') || name, NULL,"
	"  NULL FROM nvtx_marks WHERE in_window(time_ns, time_ns) AND thread_id IN chosen_threads",

	"start_ns, end_ns - start_ns, 0, process_id, thread_id, 'cuda',"
	"  name || ifnull(' = ' || ret, ''), NULL, NULL FROM cuda_calls WHERE" SQL_IS_CHOSEN,

	"start_ns, end_ns - start_ns, 0, process_id, " SQL_LAUNCHER ", 'sync',"
	"  printf('GPU %s%s%s: %s', ifnull(gpu_id, '?'), ', stream ' || stream, ', event ' || event,"
	"    ifnull(kind, '?')), NULL, NULL "
	"FROM gpu_syncs AS op WHERE" SQL_OP_IS_CHOSEN,

	"start_ns, NULL, 0, process_id, " SQL_LAUNCHER ", operation,"
	"  printf('GPU %s: %,d bytes%s at %#x', ifnull(gpu_id, '?'), bytes,"
	"    ' of ' || memory || ' memory', address), NULL, NULL "
	"FROM (SELECT *, time_ns AS start_ns, time_ns AS end_ns FROM gpu_allocations) AS op "
	"WHERE" SQL_OP_IS_CHOSEN,

	"start_ns, end_ns - start_ns, 0, process_id, thread_id, 'overhead', name, NULL, NULL "
	"FROM gpu_overheads WHERE in_window(start_ns, end_ns)"
	"  AND ifnull(thread_id IN chosen_threads, process_id IN chosen_processes)",

	"start_ns, end_ns - start_ns, unfinished, process_id, thread_id, 'syscall',"
	"  name || ' = ' || iif(ret > 0xffffffff, printf('%#x', ret), ifnull(ret, '?'))"
	"    || iif(failed, ifnull(' ' || errno_name(-ret), ''), '')"
	"    || ifnull(' on ' || path, '') || ifnull(' in ' || nullif(function, name), ''),"
	"  NULL, NULL "
	"FROM nearby_syscalls WHERE in_window(start_ns, end_ns) AND thread_id IN chosen_threads",

	"start_ns, end_ns - start_ns, 0, process_id, thread_id, 'fault', ifnull(path, '[swap]'),"
	"  NULL, NULL FROM major_faults WHERE" SQL_IS_CHOSEN,

	"time_ns, NULL, 0, process_id, thread_id, 'sample', printf('on CPU %s%s: ', cpu,"
	"    ifnull(', ' || file_name(place_module(" SQL_SAMPLED ")), '')),"
	"  intern(place_name(" SQL_SAMPLED ")), NULL "
	"FROM samples WHERE in_window(time_ns, time_ns) AND thread_id IN chosen_threads",

	"start_ns, end_ns - start_ns, 0, process_id, " SQL_LAUNCHER ", kind,"
	"  printf('GPU %s, stream %s%s: ', ifnull(gpu_id, '?'), ifnull(stream, '?'),"
	"    iif(bytes > 0, printf(', %,d bytes', bytes), '')), intern(name), NULL "
	"FROM gpu_ops AS op WHERE" SQL_OP_IS_CHOSEN,

	SQL_THREAD_EVENT("event = 'exit'"),
};

/* The views have a thread's last name; an event shows the one that it had at the time. */
static const char naming_table_sql[] =
	"CREATE TEMP TABLE naming AS SELECT thread_id, time_ns, comm FROM thread_events "
	"WHERE comm NOT NULL";
static const char naming_index_sql[] = "CREATE INDEX naming_by_time ON naming (thread_id, time_ns)";

#define SQL_NAME_AT(thread, time) \
	"(coalesce((SELECT comm FROM naming WHERE thread_id = " thread " AND time_ns <= " time \
	"    ORDER BY time_ns DESC, rowid DESC LIMIT 1)," \
	"  (SELECT comm FROM threads WHERE thread_id = " thread "))" \
	"  || ifnull((SELECT ':' || label FROM threads WHERE thread_id = " thread "), ''))"
#define SQL_IDS(thread) \
	"(SELECT pid || '/' || tid ||" SQL_AT_HOST "FROM threads AS t WHERE thread_id = " thread ")"

/* Names are looked up after the sort, which then has less to move. A wake-up ends its wait. */
#define SQL_EVENTS \
	"WITH event (" SQL_EVENT_COLUMNS ") AS (%s)" \
	"SELECT time," \
	"  coalesce(" SQL_NAME_AT("thread", "time") "," \
	"    (SELECT comm FROM processes WHERE process_id = process))," \
	"  coalesce(" SQL_IDS("thread") "," \
	"    (SELECT pid ||" SQL_AT_HOST "FROM processes AS t WHERE process_id = process))," \
	"  kind, ns, unfinished, iif(other IS NULL, detail, detail" \
	"    || ifnull(" SQL_NAME_AT("other", "time + iif(kind = 'runnable', 0, ns)") ", '?')" \
	"    || ifnull(' ' || " SQL_IDS("other") ", ''))," \
	"  interned(signature)" \
	"FROM (SELECT * FROM event ORDER BY time, source, thread, ns DESC LIMIT -1)"
/* clang-format on */

sqlite3_stmt *events_prepare(struct reader *reader)
{
	if (reader_run(reader, reader_prepare(reader, "%s", naming_table_sql)) ||
	    reader_run(reader, reader_prepare(reader, "%s", naming_index_sql)))
		return NULL;

	sqlite3_str *const all = sqlite3_str_new(NULL);

	for (int i = 0; i < (int)ARRAY_SIZE(sources); i++)
		sqlite3_str_appendf(all, "%s SELECT %d, %s", i ? " UNION ALL" : "", i, sources[i]);

	char *const sql = sqlite3_str_finish(all);

	if (!sql) {
		message_error("out of memory");
		return NULL;
	}

	sqlite3_stmt *const events = reader_prepare(reader, SQL_EVENTS, sql);

	sqlite3_free(sql);
	return events;
}
