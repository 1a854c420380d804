/* A temporary timeline, fed with records and checked with SQL. Times count from ORIGIN. */
#ifndef TESTS_UNIT_TIMELINE_H
#define TESTS_UNIT_TIMELINE_H

#include <stdlib.h>

#include "correlate/sqlite_descriptor.h"
#include "correlate/timeline_writer.h"
#include "tests/unit/unit.h"

#define ORIGIN 1000000000000
#define AT(ns) ((uint64_t)(ORIGIN + (ns)))

struct timeline {
	sqlite3 *db;
	struct timeline_writer *writer;
};

#define PUT(timeline, ...) timeline_put(timeline, &(struct record){ __VA_ARGS__ })

static inline void timeline_put(const struct timeline *timeline, const struct record *record)
{
	const struct record_sink sink = timeline_writer_sink(timeline->writer);

	assert_int_equal(record_put(&sink, record), 0);
}

static inline int timeline_setup(void **state)
{
	static struct timeline timeline;

	assert_int_equal(sqlite_descriptor_open_temporary(&timeline.db), 0);
	assert_int_equal(timeline_writer_open(timeline.db, &timeline.writer), 0);
	PUT(&timeline, RECORD_START, .start = { AT(0), 1 });
	*state = &timeline;
	return 0;
}

static inline int timeline_teardown(void **state)
{
	const struct timeline *const timeline = *state;

	timeline_writer_close(timeline->writer);
	return sqlite3_close(timeline->db);
}

#define TIMELINE_TEST(name) cmocka_unit_test_setup_teardown(name, timeline_setup, timeline_teardown)

/* A thread's key is also its tid here, and a process's its pid. */
static inline void timeline_add_thread(const struct timeline *timeline, int64_t time, uint64_t tid,
				       uint64_t pid, enum thread_origin origin)
{
	PUT(timeline, RECORD_THREAD,
	    .thread = { AT(time), tid, pid, origin, pid, tid, 1, tid, 0, "thread", "process" });
}

static inline int append_row(void *text, int count, char **values, char **names)
{
	(void)names;
	for (int i = 0; i < count; i++)
		sqlite3_str_appendf(text, "%s%s", values[i] ? values[i] : "-",
				    i + 1 < count ? " " : "; ");
	return 0;
}

/* Each row ends with "; ", and NULL is "-". */
static inline void assert_rows(const struct timeline *timeline, const char *sql,
			       const char *expected)
{
	sqlite3_str *const text = sqlite3_str_new(timeline->db);

	assert_int_equal(sqlite3_exec(timeline->db, sql, append_row, text, NULL), SQLITE_OK);

	char *const rows = sqlite3_str_finish(text);

	assert_string_equal(rows ? rows : "", expected);
	sqlite3_free(rows);
}

static inline void timeline_stop(const struct timeline *timeline, int64_t end)
{
	PUT(timeline, RECORD_STOP, .stop = { AT(end), STOP_DURATION });
	assert_int_equal(timeline_writer_finish(timeline->writer, false), 0);
	/* Rows that are written as pages must agree with the schema. */
	assert_rows(timeline, "PRAGMA main.integrity_check", "ok; ");
}

#endif
