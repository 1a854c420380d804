/* Folded stacks, for flame graph tools: "thread;outermost;..;innermost weight", a line for each. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/export/export.h"
#include "userspace/message.h"
#include "userspace/report/common.h"
#include "userspace/report/diagnostics.h"
#include "userspace/report/display.h"
#include "userspace/report/signature.h"
#include "userspace/report/waits.h"

enum field {
	FIELD_THREAD,
	FIELD_STATE,
	FIELD_STACK_ID,
	FIELD_WEIGHT,
};

/* clang-format off */
#define SQL_BY_STACK(state, weight, from) \
	"SELECT ifnull(comm, '?') || ifnull(':' || label, '')" \
	"    || iif(:per_thread, printf(' %s/%s', pid, tid), '')," \
	"  " state ", stack_id, " weight " FROM " from " JOIN threads USING (thread_id)" \
	"GROUP BY 1, 2, 3"

static const char on_cpu_sql[] =
	SQL_BY_STACK("NULL", "count(*)", "(" SQL_CHOSEN_SAMPLES SQL_UNMERGED ")");

static const char off_cpu_sql[] =
	"WITH" SQL_OFF_CPU
	SQL_BY_STACK("printf('[%s]', iif(idle, 'idle', state))", "sum(ns)", "off_cpu");

/* Stacks that differ only in what is not shown share a line. SQLite sorts in bounded memory. */
static const char create_sql[] = "CREATE TEMP TABLE folded (line TEXT, weight INTEGER)";
static const char insert_sql[] = "INSERT INTO folded VALUES (:line, :weight)";
static const char lines_sql[] =
	"SELECT line, (sum(weight) + :unit / 2) / :unit AS units FROM folded "
	"GROUP BY line HAVING units > 0 ORDER BY line";
/* clang-format on */

#define NS_PER_US 1000

/* The format has no quoting, so a separator is written as other unsafe bytes are. */
static int append_text(sqlite3_str *line, const char *raw, bool is_signature)
{
	char *const text = display_fit(raw, SIZE_MAX, false);

	if (!text)
		return -ENOMEM;
	if (is_signature)
		signature_drop_types(text);
	for (const char *rest = text; *rest;) {
		const size_t length = strcspn(rest, ";");

		sqlite3_str_appendf(line, "%.*s%s", (int)length, rest, rest[length] ? "\\x3b" : "");
		rest += length + (rest[length] != '\0');
	}
	free(text);
	return 0;
}

/* "_[k]" is how flame graph tools know a kernel frame. */
static int append_frame(sqlite3_str *line, const struct place *frame)
{
	const char *source = frame->is_nameless ? frame->module : NULL;
	int err = append_text(line, frame->name, frame->kind == PLACE_NATIVE);

	if (frame->kind == PLACE_PYTHON)
		source = frame->file;
	if (!err && source) {
		sqlite3_str_appendall(line, " (");
		err = append_text(line, place_file_name(source), false);
		sqlite3_str_appendf(line, frame->line ? ":%lld)" : ")", (long long)frame->line);
	}
	if (frame->kind == PLACE_KERNEL)
		sqlite3_str_appendall(line, "_[k]");
	return err;
}

static int fold(struct reader *reader, sqlite3_stmt *row, sqlite3_str *line)
{
	const struct callstack *const stack = reader_stack(reader, row, FIELD_STACK_ID);
	const char *const state = reader_text(row, FIELD_STATE);

	if (!stack)
		return -EINVAL;

	int err = append_text(line, reader_text(row, FIELD_THREAD), false);

	sqlite3_str_appendf(line, "%s%s", *state ? ";" : "", state);
	for (size_t depth = stack->depth; !err && depth-- > 0;) {
		sqlite3_str_appendall(line, ";");
		err = append_frame(line, stack->frames[depth]);
	}
	if (err || !sqlite3_str_errcode(line))
		return err;
	message_error("out of memory");
	return -ENOMEM;
}

static int store_line(struct reader *reader, sqlite3_stmt *row, sqlite3_stmt *insert)
{
	sqlite3_str *const line = sqlite3_str_new(NULL);
	int err = fold(reader, row, line);
	char *const text = sqlite3_str_finish(line);

	if (!err)
		err = reader_bind_text(reader, insert, ":line", text);
	if (!err)
		err = reader_bind(reader, insert, ":weight",
				  sqlite3_column_int64(row, FIELD_WEIGHT));
	if (!err)
		err = reader_step(reader, insert);
	/* This can only repeat an error that has been reported. */
	(void)sqlite3_reset(insert);
	sqlite3_free(text);
	return err;
}

static int store_lines(struct reader *reader, const struct export_options *options)
{
	sqlite3_stmt *const insert = reader_prepare(reader, "%s", insert_sql);
	sqlite3_stmt *const rows =
		insert ? reader_prepare(reader, "%s", options->off_cpu ? off_cpu_sql : on_cpu_sql)
		       : NULL;
	int result = rows ? reader_bind(reader, rows, ":per_thread", options->per_thread) : -EINVAL;

	while (!result && (result = reader_step(reader, rows)) > 0)
		result = store_line(reader, rows, insert);
	sqlite3_finalize(rows);
	sqlite3_finalize(insert);
	return result;
}

static int print_lines(struct reader *reader, const struct export_options *options,
		       struct output *output)
{
	sqlite3_stmt *const lines = reader_prepare(reader, "%s", lines_sql);
	int result = lines ? reader_bind(reader, lines, ":unit", options->off_cpu ? NS_PER_US : 1)
			   : -EINVAL;

	if (!result)
		result = reader_step(reader, lines);
	if (!result)
		result = diagnostics_explain_no_rows(
			reader, report_find(options->off_cpu ? "offcpu" : "cpu"));
	for (; result > 0 && !output_is_lost(output); result = reader_step(reader, lines))
		output_printf(output, "%s %lld\n", reader_text(lines, 0),
			      sqlite3_column_int64(lines, 1));
	sqlite3_finalize(lines);
	return MIN(result, 0);
}

static int write_folded(struct reader *reader, const struct export_options *options,
			struct output *output)
{
	int err = reader_run(reader, reader_prepare(reader, "%s", create_sql));

	if (!err)
		err = store_lines(reader, options);
	if (!err)
		err = diagnostics_explain_no_stacks(reader);
	return err ? err : print_lines(reader, options, output);
}

const struct export_format export_folded = {
	.name = "folded",
	.summary = "stacks for flame graph tools, weighed in samples",
	.takes_options = true,
	.write = write_folded,
};
