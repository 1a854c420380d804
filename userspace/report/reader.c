#include "userspace/report/reader.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "userspace/message.h"
#include "userspace/report/groups.h"
#include "userspace/report/heaviest.h"
#include "userspace/report/names.h"
#include "userspace/report/nearby.h"
#include "userspace/report/stack_functions.h"
#include "userspace/report/statistics.h"
#include "userspace/report/totals.h"
#include "userspace/trace_input.h"

struct reader {
	sqlite3 *db;
	const char *path;
	const struct filter *filter;
	struct callstacks *callstacks;
	bool reads_summaries;
	bool has_several_ranks;
	bool has_several_hosts;
};

/* clang-format off */
static const char setup_sql[] =
	/* Sorting is most of a report's work, and can be shared out. */
	"PRAGMA threads = 4;"
	"CREATE TEMP TABLE chosen_threads (thread_id INTEGER PRIMARY KEY);"
	"INSERT INTO chosen_threads"
	"  SELECT thread_id FROM threads AS t LEFT JOIN processes AS p USING (process_id)"
	"  WHERE is_chosen(t.pid, t.tid, t.comm, p.comm, p.rank, p.host);"
	"CREATE TEMP TABLE chosen_processes (process_id INTEGER PRIMARY KEY);"
	"INSERT INTO chosen_processes"
	"  SELECT process_id FROM processes WHERE is_chosen(pid, NULL, NULL, comm, rank, host);"
	/* It spares each row that is added to a temporary table its own commit. */
	"BEGIN;";

static const char crowd_sql[] =
	"SELECT count(DISTINCT rank) > 1, count(DISTINCT host) > 1 FROM processes WHERE traced";
/* clang-format on */

static int complain_of(const struct reader *reader, int code, const char *cause)
{
	switch (code & 0xff) {
	case SQLITE_NOMEM:
		message_error("out of memory; narrow the query with --pid or --time");
		return -ENOMEM;
	case SQLITE_FULL:
	case SQLITE_CANTOPEN:
	case SQLITE_IOERR:
		message_error(
			"cannot query %s: %s; check its disk, and that TMPDIR has room for sorting",
			reader->path, cause);
		return -EIO;
	case SQLITE_BUSY:
		message_error("cannot query %s: %s; close the program that is writing to it",
			      reader->path, cause);
		return -EBUSY;
	default:
		message_error("%s is damaged: %s; copy it again from its source, or record again",
			      reader->path, cause);
		return -EBADMSG;
	}
}

static int complain(const struct reader *reader, int code)
{
	return complain_of(reader, code, sqlite3_errmsg(reader->db));
}

int reader_check(const struct reader *reader, int error)
{
	if (error == -EBADMSG)
		return complain_of(reader, SQLITE_CORRUPT, "its tables are not a timeline's");
	if (error)
		return complain_of(reader, error == -ENOMEM ? SQLITE_NOMEM : SQLITE_IOERR,
				   strerror(-error));
	return 0;
}

static int count_places(struct reader *reader)
{
	sqlite3_stmt *row;
	const int code = sqlite3_prepare_v2(reader->db, crowd_sql, -1, &row, NULL);

	if (code)
		return code;
	if (sqlite3_step(row) == SQLITE_ROW) {
		reader->has_several_ranks = sqlite3_column_int(row, 0);
		reader->has_several_hosts = sqlite3_column_int(row, 1);
	}
	return sqlite3_finalize(row);
}

struct reader *reader_open(const char *path, const struct filter *filter)
{
	struct reader *const reader = malloc(sizeof(*reader));

	if (!reader) {
		message_error("out of memory");
		return NULL;
	}
	*reader = (struct reader){ trace_input_open(path), path, .filter = filter };
	if (!reader->db) {
		free(reader);
		return NULL;
	}

	reader->callstacks = callstacks_new(reader->db);

	int code = reader->callstacks ? filter_register(filter, reader->db) : SQLITE_NOMEM;

	if (!code)
		code = stack_functions_register(reader->db, reader->callstacks);
	if (!code)
		code = heaviest_register(reader->db);
	if (!code)
		code = names_register(reader->db);
	if (!code)
		code = statistics_register(reader->db);
	if (!code)
		code = totals_register(reader->db);
	if (!code)
		code = nearby_define(reader->db, filter);
	if (!code)
		code = groups_define(reader->db, filter, &reader->reads_summaries);
	if (!code)
		code = count_places(reader);
	if (!code)
		code = sqlite3_exec(reader->db, setup_sql, NULL, NULL, NULL);
	if (!code)
		return reader;
	complain(reader, code);
	reader_close(reader);
	return NULL;
}

void reader_close(struct reader *reader)
{
	if (!reader)
		return;
	callstacks_free(reader->callstacks);
	sqlite3_close(reader->db);
	free(reader);
}

sqlite3 *reader_database(const struct reader *reader)
{
	return reader->db;
}

const struct filter *reader_filter(const struct reader *reader)
{
	return reader->filter;
}

bool reader_reads_summaries(const struct reader *reader)
{
	return reader->reads_summaries;
}

bool reader_has_several_ranks(const struct reader *reader)
{
	return reader->has_several_ranks;
}

bool reader_has_several_hosts(const struct reader *reader)
{
	return reader->has_several_hosts;
}

struct callstacks *reader_callstacks(const struct reader *reader)
{
	return reader->callstacks;
}

struct places *reader_places(const struct reader *reader)
{
	return callstacks_places(reader->callstacks);
}

struct period reader_period(const struct reader *reader)
{
	const struct filter *const filter = reader->filter;

	return (struct period){ filter->has_from ? filter->from_ns : INT64_MIN,
				filter->has_to ? filter->to_ns : INT64_MAX };
}

void reader_show_interpreter(struct reader *reader)
{
	callstacks_show_interpreter(reader->callstacks);
}

sqlite3_stmt *reader_prepare(struct reader *reader, const char *format, ...)
{
	sqlite3_stmt *statement = NULL;
	va_list arguments;

	va_start(arguments, format);

	char *const sql = sqlite3_vmprintf(format, arguments);
	const int code =
		sql ? sqlite3_prepare_v2(reader->db, sql, -1, &statement, NULL) : SQLITE_NOMEM;

	va_end(arguments);
	sqlite3_free(sql);
	if (code) {
		complain(reader, code);
		return NULL;
	}
	if (reader_bind(reader, statement, ":all_threads",
			filter_has_all_threads(reader->filter)) ||
	    reader_bind(reader, statement, ":all_time", filter_has_all_time(reader->filter)) ||
	    reader_bind(reader, statement, ":several_hosts", reader->has_several_hosts) ||
	    reader_bind(reader, statement, ":summarised", reader->reads_summaries)) {
		sqlite3_finalize(statement);
		return NULL;
	}
	return statement;
}

int reader_bind(struct reader *reader, sqlite3_stmt *statement, const char *name, int64_t value)
{
	const int index = sqlite3_bind_parameter_index(statement, name);
	const int code = index ? sqlite3_bind_int64(statement, index, value) : SQLITE_OK;

	return code ? complain(reader, code) : 0;
}

int reader_bind_text(struct reader *reader, sqlite3_stmt *statement, const char *name,
		     const char *text)
{
	const int index = sqlite3_bind_parameter_index(statement, name);
	const int code =
		index ? sqlite3_bind_text(statement, index, text, -1, SQLITE_TRANSIENT) : SQLITE_OK;

	return code ? complain(reader, code) : 0;
}

int reader_step(struct reader *reader, sqlite3_stmt *statement)
{
	const int code = sqlite3_step(statement);

	if (code == SQLITE_ROW || code == SQLITE_DONE)
		return code == SQLITE_ROW;
	return complain(reader, code);
}

int reader_run(struct reader *reader, sqlite3_stmt *statement)
{
	const int result = statement ? reader_step(reader, statement) : -EINVAL;

	sqlite3_finalize(statement);
	return result;
}

int reader_insert(struct reader *reader, sqlite3_stmt *statement, const int64_t *values,
		  size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const int code = sqlite3_bind_int64(statement, (int)i + 1, values[i]);

		if (code)
			return complain(reader, code);
	}

	const int err = reader_step(reader, statement);

	/* This can only repeat the step's error. */
	(void)sqlite3_reset(statement);
	return err;
}

const char *reader_text(sqlite3_stmt *statement, int column)
{
	const unsigned char *const text = sqlite3_column_text(statement, column);

	return text ? (const char *)text : "";
}

const struct callstack *reader_stack(struct reader *reader, sqlite3_stmt *statement, int column)
{
	const bool is_null = sqlite3_column_type(statement, column) == SQLITE_NULL;
	const struct callstack *stack;
	const int code = callstacks_get(
		reader->callstacks,
		is_null ? CALLSTACK_MISSING : sqlite3_column_int64(statement, column), &stack);

	if (!code)
		return stack;
	complain(reader, code);
	return NULL;
}
