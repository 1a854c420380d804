#include <errno.h>

#include "correlate/lock_waits.h"
#include "userspace/report/common.h"
#include "userspace/report/reader.h"
#include "userspace/report/waits.h"

/* clang-format off */

/* Summaries tell which threads have no waits, and need not be read. */
static const char threads_sql[] =
	"SELECT thread_id FROM chosen_threads WHERE NOT :summarised OR thread_id IN ("
	"  SELECT thread_id FROM call_groups WHERE futex NOT NULL)";

/* The GIL changes hands in whatever native code a line of Python happens to call. */
#define SQL_SITE(stack_id, function) \
	" iif(" stack_id " IS NULL, NULL, coalesce(" \
	"  iif(kind = 'gil', stack_python(" stack_id "), NULL)," \
	"  stack_place(" stack_id ", stack_site(" stack_id ", " function "), -1))) "

/* A place in a few words. */
#define SQL_SITE_TEXT(place) \
	" base_name(place_name(" place ")) || ifnull(' (' || file_name(place_file(" place "))" \
	"  || ':' || place_line(" place ") || ')', '') "

#define SQL_STACKS_BY(stack) \
	"SELECT process_id, owner, lock," SQL_STACK_LIST("stack_caller(stack_id, name)", "0") \
	"  AS list " \
	"FROM (" \
	"  SELECT process_id, owner, lock, interned(max(name_id)) AS name, " stack " AS stack_id," \
	"    sum(count) AS count, sum(ns) AS ns" \
	"  FROM released WHERE :stacks AND " stack " NOT NULL GROUP BY 1, 2, 3, " stack \
	") GROUP BY 1, 2, 3"

/*
 * The GIL has several futexes, and a condition variable or an rwlock two side by side.
 * From CPython 3.13 on, a waiter is parked on a futex of its own, which says nothing of the lock.
 * Such a wait is filed under its site, negated so that it is no address.
 * A releaser and its site are packed into one number, so that they are chosen together.
 */
static const char sql[] =
	"WITH wait AS MATERIALIZED ("
	"  SELECT *, intern(coalesce(function, name)) AS name_id,"
	"    wait_kind(function, stack_id) AS kind FROM lock_waits"
	"), parked AS MATERIALIZED ("
	"  SELECT stack_id FROM (SELECT DISTINCT stack_id FROM wait) AS w WHERE EXISTS ("
	"    SELECT 1 FROM stack_frames AS f"
	"    WHERE f.stack_id = w.stack_id AND function GLOB '_PyParkingLot_Park*')"
	"), released AS MATERIALIZED ("
	"  SELECT *, iif(:per_thread, thread_id, 0) AS owner, CASE WHEN kind = 'gil' THEN 0"
	"      WHEN stack_id IN parked THEN -" SQL_SITE("stack_id", "interned(name_id)")
	"      WHEN kind IN ('condition', 'rwlock') THEN futex & ~7 ELSE futex END AS lock"
	"  FROM wait"
	"), summary AS ("
	"  SELECT process_id, owner, lock, printf('0x%x', min(futex)) AS address,"
	"    count(DISTINCT thread_id) AS waiters, interned(heaviest(name_id, ns)) AS name,"
	"    interned(heaviest(intern(kind), ns)) AS kind,"
	"    heaviest(" SQL_SITE("stack_id", "interned(name_id)") ", ns) AS site,"
	"    heaviest(waker << 32 | ifnull(" SQL_SITE("release_stack_id", "NULL") ", 0), ns)"
	"      AS release,"
	     SQL_SUMMARY("durations")
	"  FROM released GROUP BY 1, 2, 3"
	")"
	"SELECT summary.*, nullif(owner, 0) AS thread_id,"
	"  kind IN " SQL_CONTENDED_KINDS " AS contention,"
	"  place_name(site) AS wait_function, place_file(site) AS wait_file,"
	"  place_line(site) AS wait_line," SQL_SITE_TEXT("site") "AS wait_text,"
	"  t.thread_id AS releaser_thread_id, t.pid AS releaser_pid, t.tid AS releaser_tid,"
	"  t.comm AS releaser_comm, t.label AS releaser_label,"
	"  coalesce(t.label, t.comm) || ifnull(' ' || t.tid, '') AS releaser_text,"
	"  place_name(release_site) AS release_function, place_file(release_site) AS release_file,"
	"  place_line(release_site) AS release_line,"
	   SQL_SITE_TEXT("release_site") "AS release_text,"
	"  waits.list AS stacks, releases.list AS release_stacks "
	"FROM (SELECT *, release & 0xffffffff AS release_site FROM summary) AS summary"
	"  LEFT JOIN (" SQL_STACKS_BY("stack_id") ") AS waits USING (process_id, owner, lock)"
	"  LEFT JOIN (" SQL_STACKS_BY("release_stack_id") ") AS releases"
	"    USING (process_id, owner, lock)"
	"  LEFT JOIN (SELECT thread_id, pid, tid, comm, label FROM threads) AS t"
	"    ON t.thread_id = release >> 32";
/* clang-format on */

static const struct column waits = { "count", "Waits", .type = COLUMN_COUNT };
static const struct column waiters = { "waiters", "Waiters", COLUMN_COUNT, .expendable = 2 };
static const struct column median = { "median_ns", .type = COLUMN_FRACTIONAL_NS };
static const struct column shortest = { "min_ns", .type = COLUMN_NS };
static const struct column deviation = { "stddev_ns", .type = COLUMN_FRACTIONAL_NS };
static const struct column unfinished = { "unfinished_count", .type = COLUMN_COUNT };
static const struct column pid = { "pid", "PID", COLUMN_ID, .expendable = 3 };
static const struct column comm = { "comm", "Command", COLUMN_TEXT, .expendable = 4 };
static const struct column name = { "name", .type = COLUMN_TEXT };
static const struct column kind = { "kind", "Kind", .type = COLUMN_TEXT };
static const struct column contention = { "contention", .type = COLUMN_FLAG };
static const struct column address = { "address", "Address", COLUMN_TEXT, .expendable = 7 };

static const struct column wait_function = { "wait_function", "Waited in", COLUMN_SIGNATURE,
					     .comfortable = 20, .shown_as = "wait_text" };
static const struct column wait_file = { "wait_file", .type = COLUMN_TEXT };
static const struct column wait_line = { "wait_line", .type = COLUMN_ID };

static const struct column releaser_thread_id = { "releaser_thread_id", .type = COLUMN_ID };
static const struct column releaser_pid = { "releaser_pid", .type = COLUMN_ID };
static const struct column releaser_tid = { "releaser_tid", .type = COLUMN_ID };
static const struct column releaser_comm = { "releaser_comm", "Released by", COLUMN_TEXT,
					     .expendable = 1, .shown_as = "releaser_text" };
static const struct column releaser_label = { "releaser_label", .type = COLUMN_TEXT };

static const struct column release_function = { "release_function", "Released in", COLUMN_SIGNATURE,
						.comfortable = 20, .shown_as = "release_text" };
static const struct column release_file = { "release_file", .type = COLUMN_TEXT };
static const struct column release_line = { "release_line", .type = COLUMN_ID };

static const struct column wait_stacks = { "stacks", "Waited in:", COLUMN_STACKS,
					   .facet = FACET_STACKS };
static const struct column release_stacks = { "release_stacks", "Released in:", COLUMN_STACKS,
					      .facet = FACET_STACKS };

/* clang-format off */
static const struct column *const columns[] = {
	&column_percent, &column_total, &waits, &waiters,
	&column_avg, &median, &shortest, &column_max, &deviation, &unfinished,
	&column_process_id, &pid, &column_thread_id, &column_tid, &comm, &column_label,
	&name, &kind, &contention, &address,
	&wait_function, &wait_file, &wait_line,
	&releaser_thread_id, &releaser_pid, &releaser_tid, &releaser_comm, &releaser_label,
	&release_function, &release_file, &release_line,
	&wait_stacks, &release_stacks, NULL,
};
/* clang-format on */

static int find_waits(struct reader *reader, const struct table_options *options)
{
	sqlite3_stmt *const threads = reader_prepare(reader, "%s", threads_sql);

	(void)options;
	if (!threads)
		return -EINVAL;

	const int error = lock_waits_write(threads, reader_period(reader));

	sqlite3_finalize(threads);
	return reader_check(reader, error);
}

const struct report report_locks = {
	.name = "locks",
	.title = "Contended locks, by time waited",
	.prepare = find_waits,
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_PROCESS,
	.weight = "total_ns",
	.apart = "NOT contention",
	.apart_title = "Waits for something to happen, which are not contention",
	.events = "waits for locks",
	.events_from = "call_groups WHERE :summarised AND futex NOT NULL UNION ALL "
		       "SELECT 1 FROM syscalls WHERE NOT :summarised AND futex NOT NULL",
	.absence_codes = "'syscalls-unavailable', 'syscalls-partial'",
	.needs_stacks = true,
};
