#include "userspace/diff/print.h"

#include <errno.h>
#include <stdint.h>

#include "correlate/macros.h"
#include "userspace/diff/doubts.h"
#include "userspace/diff/verdict.h"
#include "userspace/report/render.h"

#define OVERVIEW_ROWS 8

/* As a --percent-limit, it leaves out only the rows that weigh nothing. */
#define ANY_WEIGHT 1e-8

/* clang-format off */
static const char origin_sql[] =
	"SELECT ifnull('  (' || coalesce((SELECT value FROM meta WHERE key = 'command'),"
	"  (SELECT value FROM meta WHERE key = 'source')) || ')', '')";

static const char unchanged_sql[] =
	"SELECT group_concat(topic, ', ') FROM (SELECT topic FROM change WHERE topic <> 'run'"
	"  GROUP BY topic HAVING NOT max" SQL_IS_NOTABLE ")";
/* clang-format on */

/* Room for the doubts, and the NULL at the end. */
struct tables {
	struct table *each[TOPICS + 2];
	size_t count;
};

static int add_table(struct tables *tables, const struct comparison *comparison,
		     const struct report *report, double percent_limit)
{
	const struct table_options options = { .percent_limit = percent_limit };

	tables->each[tables->count] = table_open(comparison->readers[SIDE_A], report, &options);
	return tables->each[tables->count++] ? 0 : -EINVAL;
}

static int add_topics(struct tables *tables, const struct comparison *comparison,
		      double percent_limit)
{
	int err = 0;

	for (const struct topic *topic = topics; !err && topic < topics + TOPICS; topic++) {
		if (comparison_includes(comparison, topic))
			err = add_table(tables, comparison, &topic->report, percent_limit);
	}
	return err;
}

static void close_tables(struct tables *tables)
{
	for (size_t i = 0; i < tables->count; i++)
		table_close(tables->each[i]);
}

static int print_trace(struct output *output, const struct comparison *comparison, int side)
{
	struct reader *const reader = comparison->readers[side];
	sqlite3_stmt *const row = reader_prepare(reader, "%s", origin_sql);
	int result = row ? reader_step(reader, row) : -EINVAL;

	if (result > 0)
		result = output_paragraph(output, STYLE_PLAIN, "%c: %s%s", 'A' + side,
					  comparison->paths[side], reader_text(row, 0));
	sqlite3_finalize(row);
	return result;
}

static int print_heading(struct output *output, const struct comparison *comparison)
{
	int err = 0;

	for (int side = 0; !err && side < SIDES; side++)
		err = print_trace(output, comparison, side);
	if (!err && comparison->per)
		err = output_paragraph(
			output, STYLE_PLAIN,
			"B's totals and counts are scaled from its %.6g of '%s' to A's %.6g.",
			comparison->instances[SIDE_B], comparison->per,
			comparison->instances[SIDE_A]);
	output_printf(output, "\n");
	return err;
}

static int print_unchanged(struct output *output, struct reader *results)
{
	sqlite3_stmt *const row = reader_prepare(results, "%s", unchanged_sql);
	int result = row ? reader_step(results, row) : -EINVAL;

	if (result > 0 && *reader_text(row, 0)) {
		output_printf(output, "\n");
		result = output_paragraph(output, STYLE_FAINT, "No change beyond noise in %s.",
					  reader_text(row, 0));
	}
	sqlite3_finalize(row);
	return MIN(result, 0);
}

int print_diff_text(const struct comparison *comparison)
{
	const bool is_overview = !comparison_names_topics(comparison);
	struct tables tables = { 0 };
	int err = add_topics(&tables, comparison, is_overview ? ANY_WEIGHT : 0);

	if (!err) {
		struct output output = output_open(true);

		err = print_heading(&output, comparison);
		if (!err)
			err = render_text_tops(&output, tables.each,
					       is_overview ? OVERVIEW_ROWS : SIZE_MAX);
		if (!err && is_overview)
			err = print_unchanged(&output, comparison->readers[SIDE_A]);
		output_flush(&output);
		output_close(&output);
	}
	close_tables(&tables);
	return err;
}

static int print_object(struct output *output, const struct comparison *comparison,
			struct tables *tables)
{
	static const char *const values[] = {
		[VERDICT_PASSED] = "\"passed\"",
		[VERDICT_REGRESSED] = "\"regressed\"",
		[VERDICT_UNDECIDED] = "\"undecided\"",
	};
	const int verdict = verdict_reach(comparison);
	int err = verdict < 0 ? verdict : add_table(tables, comparison, &doubts_report, 0);

	if (err)
		return err;
	output_printf(output, "{\n  \"verdict\": %s,\n",
		      comparison->has_gate ? values[verdict] : "null");
	err = render_json_members(output, tables->each);
	if (!err)
		output_printf(output, "}\n");
	return err;
}

static int print_data(const struct comparison *comparison, bool is_json)
{
	struct output output = output_open(false);
	struct tables tables = { 0 };
	int err = add_topics(&tables, comparison, 0);

	if (!err)
		err = is_json ? print_object(&output, comparison, &tables)
			      : render_csv(&output, tables.each);
	output_flush(&output);
	close_tables(&tables);
	return err;
}

int print_diff_csv(const struct comparison *comparison)
{
	return print_data(comparison, false);
}

int print_diff_json(const struct comparison *comparison)
{
	return print_data(comparison, true);
}
