#include "userspace/report/table.h"

#include <assert.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/report/common.h"
#include "userspace/report/sort.h"

struct table {
	struct reader *reader;
	const struct report *report;
	const struct column *columns[TABLE_COLUMNS_MAX + 1];
	int facets;
	const char *sorted_by;
	sqlite3_stmt *rows;
	size_t row_count;
	size_t rows_left_out;
};

/* --percent-limit is bound as an integer, in these parts of a percent. */
#define PERCENT_PARTS 1e9

/* clang-format off */
/*
 * Takes the table's number, the report's own name for a row's command, its `apart`, `weight`,
 * `whole` and `apart` again, its query, and the order.
 */
#define SQL_FILL \
	"CREATE TEMP TABLE result_%u AS SELECT * FROM (" \
	"  SELECT r.*, p.pid, t.tid, coalesce(%s, t.comm, p.comm) AS comm, t.label, %s AS apart," \
	"    p.rank, p.host, iif(:several_hosts, p.host, NULL) AS host_of_several," \
	"    ifnull(100.0 * (%s) / total(%s) OVER (PARTITION BY %s), 0) AS percent" \
	"  FROM (%s) AS r" \
	"  LEFT JOIN processes AS p ON p.process_id = r.process_id" \
	"  LEFT JOIN threads AS t ON t.thread_id = r.thread_id" \
	") ORDER BY apart, %s"
/* clang-format on */

#define SQL_REACHES_LIMIT "percent >= :limit / 1e9"

/* Ties fall to the names and ids, so that the same trace always gives the same output. */
static char *order_terms(const struct report *report, const char *sort)
{
	sqlite3_str *const terms = sqlite3_str_new(NULL);

	sort_append_terms(terms, sort, report);
	if (report->order)
		sqlite3_str_appendf(terms, "%s, ", report->order);
	sqlite3_str_appendf(terms, "%s DESC, pid, tid", report->weight);
	for (const struct column *const *column = report->columns; *column; column++) {
		if (column_is_text(*column))
			sqlite3_str_appendf(terms, ", %s", (*column)->key);
	}
	sqlite3_str_appendall(terms, ", process_id, thread_id");
	return sqlite3_str_finish(terms);
}

static int bind_options(const struct table *table, sqlite3_stmt *statement,
			const struct table_options *options)
{
	const struct {
		const char *name;
		int value;
	} parameters[] = {
		{ ":per_thread", options->per_thread },
		{ ":base_names", options->base_names },
		{ ":children", options->children },
		{ ":stacks", options->stacks },
		{ ":facets", table->facets },
		{ ":by_comm", table->facets & FACET_COMM },
		{ ":by_process", table->facets & FACET_PROCESS },
		{ ":by_thread", table->facets & FACET_THREAD },
		{ ":by_source", table->facets & FACET_SOURCE },
		{ ":by_call", table->facets & FACET_CALL },
	};
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(parameters); i++)
		err = reader_bind(table->reader, statement, parameters[i].name,
				  parameters[i].value);
	return err;
}

static int fill(const struct table *table, unsigned int number, const struct table_options *options)
{
	const struct report *const report = table->report;
	char *const order = order_terms(report, options->sort);

	if (!order) {
		message_error("out of memory");
		return -ENOMEM;
	}

	const char *const apart = report->apart ? report->apart : "NULL";
	sqlite3_stmt *const statement = reader_prepare(
		table->reader, SQL_FILL, number, report->grouping ? "r.command" : "NULL", apart,
		report->weight, report->whole ? report->whole : report->weight, apart, report->sql,
		order);

	sqlite3_free(order);
	if (!statement)
		return -EINVAL;

	int err = bind_options(table, statement, options);

	if (!err)
		err = reader_step(table->reader, statement);
	sqlite3_finalize(statement);
	return err;
}

static int count_rows(struct table *table, unsigned int number, int64_t limit)
{
	sqlite3_stmt *const statement = reader_prepare(
		table->reader, "SELECT count(*), sum(" SQL_REACHES_LIMIT ") FROM result_%u",
		number);

	if (!statement)
		return -EINVAL;

	int result = reader_bind(table->reader, statement, ":limit", limit);

	if (!result)
		result = reader_step(table->reader, statement);
	if (result > 0) {
		table->row_count = (size_t)sqlite3_column_int64(statement, 1);
		table->rows_left_out =
			(size_t)sqlite3_column_int64(statement, 0) - table->row_count;
	}
	sqlite3_finalize(statement);
	return MIN(result, 0);
}

static int query(struct table *table, const struct table_options *options)
{
	static unsigned int tables_made;
	const unsigned int number = tables_made++;
	const int64_t limit = llround(options->percent_limit * PERCENT_PARTS);
	int err = table->report->prepare ? table->report->prepare(table->reader, options) : 0;

	if (!err)
		err = fill(table, number, options);
	if (!err)
		err = count_rows(table, number, limit);
	if (err)
		return err;
	table->rows = reader_prepare(
		table->reader, "SELECT * FROM result_%u WHERE " SQL_REACHES_LIMIT " ORDER BY rowid",
		number);
	return table->rows ? reader_bind(table->reader, table->rows, ":limit", limit) : -EINVAL;
}

static int choose_facets(const struct report *report, const struct table_options *options)
{
	int facets = sort_grouping(options->sort, report);

	if (options->per_thread || facets & FACET_THREAD)
		facets |= FACET_THREAD | FACET_PROCESS;
	return facets | (options->children ? FACET_CHILDREN : 0) |
	       (options->stacks ? FACET_STACKS : 0);
}

static bool has_facets(const struct table *table, const struct column *column)
{
	return (!column->facet || column->facet & table->facets) &&
	       !(column->unless & table->facets);
}

/* Among several ranks or hosts, a pid alone does not say whose a row is. */
static bool needs_place(const struct table *table, const struct column *column)
{
	return strcmp(column->key, "pid") == 0 && table->report->columns[0] != &column_rank &&
	       (reader_has_several_ranks(table->reader) || reader_has_several_hosts(table->reader));
}

struct table *table_open(struct reader *reader, const struct report *report,
			 const struct table_options *options)
{
	const enum grain grain = options->per_thread ? GRAIN_THREAD : report->grain;
	struct table *const table = calloc(1, sizeof(*table));
	size_t count = 0;

	if (!table) {
		message_error("out of memory");
		return NULL;
	}
	table->reader = reader;
	table->report = report;
	table->facets = choose_facets(report, options);
	table->sorted_by = sort_first_key(options->sort, report);
	for (const struct column *const *column = report->columns; *column; column++) {
		if ((*column)->grain > grain || !has_facets(table, *column))
			continue;
		assert(count + 2 < TABLE_COLUMNS_MAX);
		if (needs_place(table, *column)) {
			table->columns[count++] = &column_rank;
			table->columns[count++] = &column_host;
		}
		table->columns[count++] = *column;
	}
	if (query(table, options)) {
		table_close(table);
		return NULL;
	}
	return table;
}

void table_close(struct table *table)
{
	if (!table)
		return;
	sqlite3_finalize(table->rows);
	free(table);
}

const struct report *table_report(const struct table *table)
{
	return table->report;
}

struct reader *table_reader(const struct table *table)
{
	return table->reader;
}

const struct column *const *table_columns(const struct table *table)
{
	return table->columns;
}

const char *table_sorted_by(const struct table *table)
{
	return table->sorted_by;
}

size_t table_row_count(const struct table *table)
{
	return table->row_count;
}

size_t table_rows_left_out(const struct table *table)
{
	return table->rows_left_out;
}

bool table_row_is_apart(const struct table *table)
{
	return table_integer(table, "apart");
}

int table_next(struct table *table)
{
	return reader_step(table->reader, table->rows);
}

void table_rewind(struct table *table)
{
	/* This can only repeat an error that table_next() has reported. */
	(void)sqlite3_reset(table->rows);
}

static int find_key(const struct table *table, const char *key)
{
	for (int index = 0; key && index < sqlite3_column_count(table->rows); index++) {
		const char *const name = sqlite3_column_name(table->rows, index);

		if (name && strcmp(name, key) == 0)
			return index;
	}
	return -1;
}

bool table_is_null(const struct table *table, const char *key)
{
	const int index = find_key(table, key);

	return index < 0 || sqlite3_column_type(table->rows, index) == SQLITE_NULL;
}

int64_t table_integer(const struct table *table, const char *key)
{
	const int index = find_key(table, key);

	return index < 0 ? 0 : sqlite3_column_int64(table->rows, index);
}

double table_real(const struct table *table, const char *key)
{
	const int index = find_key(table, key);
	const double value = index < 0 ? 0 : sqlite3_column_double(table->rows, index);

	/* Only a damaged trace holds an infinity, and JSON cannot. */
	return isfinite(value) ? value : 0;
}

const char *table_text(const struct table *table, const char *key)
{
	const int index = find_key(table, key);

	return index < 0 ? "" : reader_text(table->rows, index);
}
