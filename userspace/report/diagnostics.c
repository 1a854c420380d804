#include "userspace/report/diagnostics.h"

#include <errno.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/report/common.h"

/* clang-format off */

/*
 * A job of many ranks repeats a warning in each, so more than a few processes share a line. In a
 * merged trace, a line begins with its file.
 */
static const char warnings_sql[] =
	"WITH warning AS ("
	"  SELECT d.*, path, pid || ' ' || ifnull(host, '') AS owner"
	"  FROM diagnostics AS d LEFT JOIN inputs USING (input_id) WHERE severity <> 'info'"
	"), crowd AS ("
	"  SELECT code, message FROM warning GROUP BY code, message HAVING count(DISTINCT owner) > 3"
	")"
	"SELECT max(severity = 'error'),"
	"  CASE count(DISTINCT path) WHEN 0 THEN '' WHEN 1 THEN max(path) || ': '"
	"    ELSE printf('%s and %d more: ', min(path), count(DISTINCT path) - 1) END"
	"  || CASE count(DISTINCT owner) WHEN 0 THEN '' WHEN 1 THEN printf('pid %d: ', max(pid))"
	"    ELSE printf('%d processes: ', count(DISTINCT owner)) END"
	"  ||" SQL_DIAGNOSTIC("sum(count)")
	"FROM warning GROUP BY code, message, iif((code, message) IN crowd, NULL, owner) "
	"ORDER BY 1 DESC, max(pid), code, message";

#define SQL_REASON "SELECT message FROM diagnostics WHERE code IN (%s) LIMIT 1"
#define CUDA_ABSENCE_CODES "'no-cuda', 'cuda-off', 'cuda-not-injected'"

/* As a warning, it has been shown already. */
static const char no_stacks_sql[] =
	"SELECT message FROM diagnostics WHERE code = 'stacks-unavailable' AND severity = 'info'";

/* clang-format on */

static int print_warning(struct output *output, bool is_error, const char *text)
{
	if (output)
		return output_paragraph(output, is_error ? STYLE_ERROR : STYLE_WARNING, "%s: %s",
					is_error ? "Error" : "Warning", text);
	message_warning("%s", text);
	return 0;
}

int diagnostics_warn(struct reader *reader, struct output *output)
{
	sqlite3_stmt *const rows = reader_prepare(reader, "%s", warnings_sql);
	int result = rows ? reader_step(reader, rows) : -EINVAL;

	while (result > 0) {
		const int err =
			print_warning(output, sqlite3_column_int(rows, 0), reader_text(rows, 1));

		result = err ? err : reader_step(reader, rows);
	}
	sqlite3_finalize(rows);
	return result;
}

int diagnostics_absence(struct reader *reader, const struct report *report, char **reason)
{
	const char *const codes = report->needs_cuda ? CUDA_ABSENCE_CODES : report->absence_codes;
	sqlite3_stmt *const rows = reader_prepare(reader, SQL_REASON, codes ? codes : "");
	const int result = rows ? reader_step(reader, rows) : -EINVAL;

	/* Without memory for the reason, the caller still says what is absent. */
	*reason = result > 0 ? sqlite3_mprintf("%s", reader_text(rows, 0)) : NULL;
	sqlite3_finalize(rows);
	return MIN(result, 0);
}

static int explain_absence(struct reader *reader, const struct report *report)
{
	char *reason = NULL;
	const int err = diagnostics_absence(reader, report, &reason);

	if (!err)
		message_info("%s: the trace has no %s%s%s", report->name, report->events,
			     reason ? ": " : "", reason ? reason : "");
	sqlite3_free(reason);
	return err;
}

int diagnostics_explain_no_stacks(struct reader *reader)
{
	sqlite3_stmt *const rows = reader_prepare(reader, "%s", no_stacks_sql);
	const int result = rows ? reader_step(reader, rows) : -EINVAL;

	if (result > 0)
		message_info("the trace has no stacks: %s", reader_text(rows, 0));
	sqlite3_finalize(rows);
	return MIN(result, 0);
}

int diagnostics_explain_no_row_stacks(struct reader *reader, const struct report *report)
{
	if (!report->stacks_flag)
		return 0;

	const int has_stacks = reader_run(
		reader, reader_prepare(reader, "SELECT 1 FROM %s WHERE stack_id NOT NULL",
				       report->events_from));

	if (!has_stacks)
		message_info("%s: the trace has no stacks of %s; record with %s", report->name,
			     report->events, report->stacks_flag);
	return MIN(has_stacks, 0);
}

int diagnostics_explain_no_rows(struct reader *reader, const struct report *report)
{
	const int has_events =
		reader_run(reader, reader_prepare(reader, "SELECT 1 FROM %s", report->events_from));

	if (has_events <= 0)
		return has_events ? has_events : explain_absence(reader, report);
	message_info("%s: no %s match the filter; widen %s", report->name, report->events,
		     filter_flags_given(reader_filter(reader)));
	return 0;
}

int diagnostics_explain_empty(struct reader *reader, const struct table *table)
{
	const struct report *const report = report_find(table_report(table)->name);

	if (table_row_count(table))
		return 0;
	if (!table_rows_left_out(table))
		return diagnostics_explain_no_rows(reader, report);
	message_info("%s: no row reaches --percent-limit; lower it", report->name);
	return 0;
}
