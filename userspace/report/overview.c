#include "userspace/report/overview.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/macros.h"
#include "userspace/report/diagnostics.h"
#include "userspace/report/display.h"
#include "userspace/report/render.h"
#include "userspace/report/units.h"

/* Rows to a table: with these, two tables fit in 24 lines and five in 40. */
#define ROWS_OF_FEW_TABLES  5
#define ROWS_OF_MANY_TABLES 3
#define FEW_TABLES          3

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
	"), machine AS (SELECT " SQL_META("cpus") " AS cpus, count(*) AS gpus FROM gpus)"
	"SELECT"
	"  CASE " SQL_META("scope")
	"    WHEN 'all'"
	"      THEN 'the whole system' || ifnull(' during ' || " SQL_META("command") ", '')"
	"    WHEN 'pids' THEN 'running processes'"
	"    ELSE ifnull(" SQL_META("command") ", 'a job') END,"
	   SQL_META("duration_ns") ","
	"  printf('%,d process%s, %,d thread%s', processes, iif(processes = 1, '', 'es'),"
	"    threads, iif(threads = 1, '', 's')),"
	"  ifnull(', ' || cpus || iif(cpus = 1, ' CPU', ' CPUs'), '')"
	"    || iif(gpus, ', ' || gpus || iif(gpus = 1, ' GPU', ' GPUs'), '')"
	"    || ifnull(', on ' || " SQL_META("host") ", '')"
	"    || iif(" SQL_META("complete") " = 0, ' (cut short, or still recording)', '')"
	"FROM counts, machine";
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

static int print_cuda_absence(struct reader *reader, struct output *output,
			      struct table *const *tables)
{
	char *reason;

	for (struct table *const *table = tables; *table; table++) {
		if (table_report(*table)->needs_cuda && has_rows(*table))
			return 0;
	}

	int err = diagnostics_cuda_absence(reader, &reason);

	if (reason)
		err = output_paragraph(output, STYLE_PLAIN, "GPU: %s", reason);
	sqlite3_free(reason);
	return err;
}

static int print_hint(struct output *output, struct table *const *tables)
{
	sqlite3_str *const names = sqlite3_str_new(NULL);

	for (struct table *const *table = tables; *table; table++) {
		if (table_row_count(*table))
			sqlite3_str_appendf(names, "%s%s", sqlite3_str_length(names) ? " | " : "",
					    table_report(*table)->name);
	}

	char *const list = sqlite3_str_finish(names);
	const int err =
		output_paragraph(output, STYLE_FAINT, "Next: gtrace report %s, or gtrace script",
				 list ? list : "--help");

	sqlite3_free(list);
	return err;
}

static int print_tops(struct reader *reader, struct output *output, struct table *const *tables)
{
	size_t filled = 0;

	for (struct table *const *table = tables; *table; table++)
		filled += table_row_count(*table) > 0;
	if (!filled) {
		output_flush(output);
		return diagnostics_explain_empty(reader, tables[0]);
	}
	output_printf(output, "\n");
	return render_text_tops(output, tables,
				filled <= FEW_TABLES ? ROWS_OF_FEW_TABLES : ROWS_OF_MANY_TABLES);
}

int overview_print(struct reader *reader, struct output *output, struct table *const *tables)
{
	int err = diagnostics_warn(reader, output);

	if (!err)
		err = print_header(reader, output);
	if (!err)
		err = print_tops(reader, output, tables);
	if (err)
		return err;
	output_printf(output, "\n");
	err = print_cuda_absence(reader, output, tables);
	return err ? err : print_hint(output, tables);
}
