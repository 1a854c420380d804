#include "userspace/report/overview.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/report/diagnostics.h"
#include "userspace/report/display.h"
#include "userspace/report/render.h"
#include "userspace/report/straggler.h"
#include "userspace/report/units.h"

/* With these the overview fits in 40 lines, warnings and further GPUs aside. */
#define ROWS_OF_FEW_TABLES  5
#define ROWS_OF_MANY_TABLES 3
#define ROWS_OF_MOST_TABLES 2
#define ROWS_OF_ALL_TABLES  1
#define FEW_TABLES          4
#define MANY_TABLES         5
#define MOST_TABLES         7
#define ALL_TABLES          8

#define WIDEST_SUBJECT 160

enum fact {
	FACT_SUBJECT,
	FACT_DURATION,
	FACT_COUNTS,
	FACT_MACHINE,
};

/* clang-format off */
#define SQL_META(key) "(SELECT value FROM meta WHERE key = '" key "')"

static const char facts_sql[] =
	"WITH counts AS ("
	"  SELECT count(DISTINCT process_id) AS processes, count(*) AS threads"
	"  FROM threads WHERE traced"
	"), spread AS ("
	"  SELECT count(DISTINCT rank) AS ranks, count(DISTINCT host) AS hosts"
	"  FROM processes WHERE traced"
	"), machine AS ("
	"  SELECT iif(hosts > 1, NULL, " SQL_META("cpus") ") AS cpus, (SELECT count(*) FROM gpus) AS gpus"
	"  FROM spread"
	")"
	"SELECT"
	"  CASE " SQL_META("scope")
	"    WHEN 'all'"
	"      THEN 'the whole system' || ifnull(' during ' || " SQL_META("command") ", '')"
	"    WHEN 'cgroup' THEN 'the cgroup ' || " SQL_META("cgroup")
	"    WHEN 'pids' THEN 'running processes'"
	"    ELSE ifnull(" SQL_META("command") ", 'a job') END"
	"  || ifnull(', imported from ' || " SQL_META("source") ", ''),"
	   SQL_META("duration_ns") ","
	"  iif(ranks > 1, ranks || ' ranks, ', '') || printf('%,d process%s, %,d thread%s', processes, iif(processes = 1, '', 'es'),"
	"    threads, iif(threads = 1, '', 's')),"
	"  ifnull(', ' || cpus || iif(cpus = 1, ' CPU', ' CPUs'), '')"
	"    || iif(gpus, ', ' || gpus || iif(gpus = 1, ' GPU', ' GPUs'), '')"
	"    || ifnull(', on ' || iif(hosts > 1, hosts || ' hosts', " SQL_META("host") "), '')"
	"    || iif(" SQL_META("complete") " = 0, ' (cut short, or still recording)', '')"
	"FROM counts, spread, machine";
/* clang-format on */

static int print_facts(struct output *output, sqlite3_stmt *facts)
{
	static const char label[] = "Recorded: ";
	const size_t room = MIN(output->width, WIDEST_SUBJECT) - (sizeof(label) - 1);
	char *const subject = display_fit(reader_text(facts, FACT_SUBJECT), room, false);

	if (!subject)
		return -ENOMEM;

	const int err = output_paragraph(output, STYLE_TITLE, "%s%s", label, subject);

	free(subject);
	if (err)
		return err;
	return output_paragraph(output, STYLE_PLAIN, "%s, %s%s",
				units_duration(sqlite3_column_double(facts, FACT_DURATION)).text,
				reader_text(facts, FACT_COUNTS), reader_text(facts, FACT_MACHINE));
}

static int print_header(struct reader *reader, struct output *output)
{
	sqlite3_stmt *const facts = reader_prepare(reader, "%s", facts_sql);
	int result = facts ? reader_step(reader, facts) : -EINVAL;

	if (result > 0)
		result = print_facts(output, facts);
	sqlite3_finalize(facts);
	return result;
}

static bool has_rows(const struct table *table)
{
	return table_row_count(table) || table_rows_left_out(table);
}

static int print_absence(struct reader *reader, struct output *output, const char *label,
			 const struct report *report)
{
	char *reason;
	int err = diagnostics_absence(reader, report, &reason);

	if (reason)
		err = output_paragraph(output, STYLE_PLAIN, "%s: %s", label, reason);
	sqlite3_free(reason);
	return err;
}

static bool has_cuda(struct table *const *tables)
{
	while (*tables && !(table_report(*tables)->needs_cuda && has_rows(*tables)))
		tables++;
	return *tables;
}

static int print_absences(struct reader *reader, struct output *output, struct table *const *tables)
{
	int err = 0;

	for (struct table *const *table = tables; !err && *table; table++) {
		const struct report *const report = table_report(*table);

		if (report->absence_codes && !has_rows(*table))
			err = print_absence(reader, output, report->events, report);
	}
	if (err || has_cuda(tables))
		return err;
	return print_absence(reader, output, "GPU", report_find("kernels"));
}

static int print_hint(struct output *output, struct table *const *tables)
{
	return output_paragraph(output, STYLE_FAINT, "Next: gtrace why, or gtrace report %s",
				has_cuda(tables) ? "nvtx | launches | memops | cpu -g | osrt -g"
						 : "cpu -g | osrt -g | locks | files");
}

static size_t count_filled(struct table *const *tables)
{
	size_t filled = 0;

	for (struct table *const *table = tables; *table; table++)
		filled += table_row_count(*table) > 0;
	return filled;
}

/* Every trace has threads, so their table is the one that can blame the filter. */
static int explain_empty(struct reader *reader, struct output *output, struct table *const *tables)
{
	while (tables[1] && strcmp(table_report(*tables)->name, "sched") != 0)
		tables++;
	output_flush(output);
	return diagnostics_explain_empty(reader, *tables);
}

static size_t rows_of_each(size_t filled, size_t shown)
{
	if (shown >= ALL_TABLES)
		return ROWS_OF_ALL_TABLES;
	if (shown >= MOST_TABLES)
		return ROWS_OF_MOST_TABLES;
	return filled <= FEW_TABLES ? ROWS_OF_FEW_TABLES : ROWS_OF_MANY_TABLES;
}

static int print_tops(struct reader *reader, struct output *output, struct table *const *tables)
{
	const size_t filled = count_filled(tables);
	struct table *shown[REPORTS_MAX] = { 0 };
	size_t count = 0;

	if (!filled)
		return explain_empty(reader, output, tables);
	for (struct table *const *table = tables; *table; table++) {
		if (filled <= MANY_TABLES || !table_report(*table)->is_spare)
			shown[count++] = *table;
	}
	output_printf(output, "\n");

	const int err = render_text_tops(output, shown, rows_of_each(filled, count_filled(shown)));

	output_printf(output, "%s", count_filled(shown) <= MANY_TABLES ? "\n" : "");
	return err;
}

int overview_print(struct reader *reader, struct output *output, struct table *const *tables)
{
	int err = diagnostics_warn(reader, output);

	if (!err)
		err = print_header(reader, output);
	if (!err)
		err = straggler_print(reader, output);
	if (!err)
		err = print_tops(reader, output, tables);
	if (!err)
		err = print_absences(reader, output, tables);
	return err ? err : print_hint(output, tables);
}
