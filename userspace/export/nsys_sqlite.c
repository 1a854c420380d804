/* Writes the tables of nsys_tables.c. A database cannot be streamed: it is built, then copied. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "correlate/sqlite_file.h"
#include "userspace/export/export.h"
#include "userspace/export/nsys_tables.h"
#include "userspace/message.h"

#define CHUNK_SIZE 65536

/* Some readers take a column's type from its declaration. All others are integers. */
static const struct {
	const char *column;
	const char *type;
} column_types[] = {
	{ "name", "TEXT" },       { "text", "TEXT" },        { "label", "TEXT" },
	{ "uuid", "TEXT" },       { "busLocation", "TEXT" }, { "chipName", "TEXT" },
	{ "utcTime", "TEXT" },    { "localTime", "TEXT" },   { "jsonText", "TEXT" },
	{ "binaryData", "TEXT" }, { "doubleValue", "REAL" }, { "floatValue", "REAL" },
};

static const char *type_of(const char *column, int column_count)
{
	/* It is a string beside its id or name, and a number in a memset. */
	if (strcmp(column, "value") == 0 && column_count == 2)
		return "TEXT";
	for (size_t i = 0; i < ARRAY_SIZE(column_types); i++) {
		if (strcmp(column, column_types[i].column) == 0)
			return column_types[i].type;
	}
	return "INTEGER";
}

static int complain(const char *cause)
{
	message_error("cannot build the export: %s; check that TMPDIR has room for it", cause);
	return -EIO;
}

static int check(int code)
{
	return code == SQLITE_OK || code == SQLITE_DONE ? 0 : complain(sqlite3_errstr(code));
}

/* Takes the text. Returns an SQLite result code. */
static int prepare(sqlite3 *db, sqlite3_str *text, sqlite3_stmt **statement)
{
	char *const sql = sqlite3_str_finish(text);
	const int code = sql ? sqlite3_prepare_v2(db, sql, -1, statement, NULL) : SQLITE_NOMEM;

	sqlite3_free(sql);
	return code;
}

static int create_table(sqlite3 *db, const struct nsys_table *table, sqlite3_stmt *rows)
{
	sqlite3_str *const text = sqlite3_str_new(db);
	const int count = sqlite3_column_count(rows);
	sqlite3_stmt *create = NULL;

	sqlite3_str_appendf(text, "CREATE TABLE %s (", table->name);
	for (int i = 0; i < count; i++) {
		const char *const column = sqlite3_column_name(rows, i);

		sqlite3_str_appendf(text, "%s%s %s", i ? ", " : "", column,
				    column ? type_of(column, count) : "");
	}
	if (table->key)
		sqlite3_str_appendf(text, ", PRIMARY KEY (%s)", table->key);
	sqlite3_str_appendall(text, ")");

	const int code = prepare(db, text, &create);
	const int err = check(code ? code : sqlite3_step(create));

	sqlite3_finalize(create);
	return err;
}

static int copy_row(sqlite3_stmt *row, sqlite3_stmt *insert)
{
	int code = SQLITE_OK;

	for (int i = 0; !code && i < sqlite3_column_count(row); i++)
		code = sqlite3_bind_value(insert, i + 1, sqlite3_column_value(row, i));
	if (!code)
		code = sqlite3_step(insert);
	/* This only repeats the step's result. */
	(void)sqlite3_reset(insert);
	return check(code);
}

static int copy_rows(struct reader *reader, sqlite3_stmt *rows, sqlite3 *db, const char *table)
{
	sqlite3_str *const text = sqlite3_str_new(db);
	sqlite3_stmt *insert = NULL;

	sqlite3_str_appendf(text, "INSERT INTO %s VALUES (?", table);
	for (int i = 1; i < sqlite3_column_count(rows); i++)
		sqlite3_str_appendall(text, ", ?");
	sqlite3_str_appendall(text, ")");

	int result = check(prepare(db, text, &insert));

	while (!result && (result = reader_step(reader, rows)) > 0)
		result = copy_row(rows, insert);
	sqlite3_finalize(insert);
	return result;
}

static int write_table(struct reader *reader, sqlite3 *db, const struct nsys_table *table)
{
	sqlite3_stmt *const rows = reader_prepare(reader, "%s", table->sql);
	int err = rows ? create_table(db, table, rows) : -EINVAL;

	if (!err)
		err = copy_rows(reader, rows, db, table->name);
	sqlite3_finalize(rows);
	return err;
}

static int build(struct reader *reader, sqlite3 *db)
{
	int err =
		check(sqlite3_exec(db, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN",
				   NULL, NULL, NULL));

	for (const char *const *sql = nsys_setup; !err && *sql; sql++)
		err = reader_run(reader, reader_prepare(reader, "%s", *sql));
	for (const struct nsys_table *table = nsys_tables; !err && table->name; table++)
		err = write_table(reader, db, table);
	return err ? err : check(sqlite3_exec(db, "COMMIT", NULL, NULL, NULL));
}

static int copy_out(int fd, struct output *output)
{
	char chunk[CHUNK_SIZE];
	ssize_t length;

	do {
		length = read(fd, chunk, sizeof(chunk));
	} while (length > 0 && fwrite(chunk, (size_t)length, 1, output->stream));
	return length < 0 ? complain(strerror(errno)) : 0;
}

/* Its tables know a process by pid alone. */
static int check_pids(struct reader *reader)
{
	static const char sql[] =
		"SELECT 1 FROM processes WHERE :several_hosts AND traced AND process_id IN"
		" (SELECT process_id FROM threads WHERE thread_id IN chosen_threads)"
		" GROUP BY pid HAVING count(DISTINCT host) > 1";
	const int result = reader_run(reader, reader_prepare(reader, "%s", sql));

	if (result > 0)
		message_error(
			"two hosts have the same pid, which this format cannot tell apart; choose one with --host or --rank");
	return result > 0 ? -EINVAL : result;
}

static int write_nsys_sqlite(struct reader *reader, const struct export_options *options,
			     struct output *output)
{
	sqlite3 *db = NULL;

	(void)options;
	if (isatty(fileno(output->stream))) {
		message_error("a database is of no use on a terminal; give a file with -o");
		return -EINVAL;
	}
	if (check_pids(reader))
		return -EINVAL;

	const int fd = sqlite_file_open_nameless(SQLITE_OPEN_READWRITE, &db);
	int err = fd < 0 ? complain(strerror(-fd)) : build(reader, db);

	if (!err)
		err = copy_out(fd, output);
	/* All is committed and copied, or else thrown away. */
	(void)sqlite3_close(db);
	if (fd >= 0)
		close(fd);
	return err;
}

const struct export_format export_nsys_sqlite = {
	.name = "nsys-sqlite",
	.summary = "the tables of an Nsight Systems export, for its scripts",
	.write = write_nsys_sqlite,
};
