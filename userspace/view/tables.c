/* Every table of `gtrace report`. */
#include <errno.h>
#include <stdlib.h>

#include "correlate/macros.h"
#include "userspace/report/diagnostics.h"
#include "userspace/report/display.h"
#include "userspace/report/json.h"
#include "userspace/report/render.h"
#include "userspace/view/draft.h"

#define ROWS_MAX 2000

static const char *unit_of(const struct column *column)
{
	switch (column->type) {
	case COLUMN_COUNT:
		return "count";
	case COLUMN_NS:
	case COLUMN_FRACTIONAL_NS:
		return "ns";
	case COLUMN_PERCENT:
		return "percent";
	case COLUMN_BYTES:
		return "bytes";
	default:
		return column_is_text(column) ? "text" : "id";
	}
}

static bool is_shown(const struct column *column)
{
	return column->heading && column->type != COLUMN_STACKS;
}

static void write_columns(struct output *json, const struct table *table)
{
	const char *comma = "";

	output_printf(json, ", \"columns\": [");
	for (const struct column *const *column = table_columns(table); *column; column++) {
		if (!is_shown(*column))
			continue;
		output_printf(json, "%s{\"key\": \"%s\"", comma, (*column)->key);
		json_text_member(json, "heading", (*column)->heading);
		json_text_member(json, "unit", unit_of(*column));
		json_number_member(json, "sparse", (*column)->sparse);
		output_printf(json, "}");
		comma = ", ";
	}
	output_printf(json, "]");
}

static int write_text(struct output *json, const struct column *column, const char *text)
{
	char *const fitted =
		column->type == COLUMN_PATH
			? display_fit_path(text, DISPLAY_WIDEST_NAME)
			: display_fit(text, DISPLAY_WIDEST_NAME, column->type == COLUMN_SIGNATURE);

	if (!fitted)
		return -ENOMEM;
	json_string(json, text);
	json_text_member(json, "text", fitted);
	free(fitted);
	return 0;
}

static int write_cell(struct output *json, const struct table *table, const struct column *column)
{
	const char *const key = column->shown_as ?: column->key;
	int err = 0;

	output_printf(json, "{\"value\": ");
	if (table_is_null(table, key))
		output_printf(json, "null");
	else if (column_is_text(column))
		err = write_text(json, column, table_text(table, key));
	else
		render_exact(json, table, column);
	if (table_integer(table, column->cut_if))
		json_number_member(json, "cut", 1);
	if (table_integer(table, column->estimated_if))
		json_number_member(json, "estimated", 1);
	output_printf(json, "}");
	return err;
}

static int write_row(struct output *json, const struct table *table)
{
	const char *comma = "";
	int err = 0;

	output_printf(json, "{\"apart\": %d, \"cells\": [", table_row_is_apart(table));
	for (const struct column *const *column = table_columns(table); !err && *column; column++) {
		if (!is_shown(*column))
			continue;
		output_printf(json, "%s", comma);
		err = write_cell(json, table, *column);
		comma = ", ";
	}
	output_printf(json, "]}");
	return err;
}

static int write_table(struct output *json, struct table *table)
{
	const struct report *const report = table_report(table);
	const size_t rows = MIN(table_row_count(table), ROWS_MAX);
	char *absence = NULL;
	int result = rows ? 0 : diagnostics_absence(table_reader(table), report, &absence);

	output_printf(json, "{\"name\": \"%s\"", report->name);
	json_text_member(json, "title", report->title);
	json_text_member(json, "apart_title", report->apart_title);
	json_text_member(json, "events", report->events);
	json_text_member(json, "absence", absence);
	sqlite3_free(absence);
	json_number_member(json, "row_count", (int64_t)table_row_count(table));
	write_columns(json, table);
	output_printf(json, ", \"rows\": [");
	for (size_t row = 0; !result && row < rows && (result = table_next(table)) > 0; row++) {
		output_printf(json, "%s", row ? ", " : "");
		result = write_row(json, table);
	}
	output_printf(json, "]}");
	return result;
}

int tables_write(struct draft *draft)
{
	const struct table_options usual = { 0 };
	int err = 0;

	output_printf(&draft->json, ", \"summaries\": [");
	for (const struct report *const *report = reports; !err && *report; report++) {
		struct table *const table = table_open(draft->reader, *report, &usual);

		output_printf(&draft->json, "%s", report > reports ? ", " : "");
		err = table ? write_table(&draft->json, table) : -EINVAL;
		table_close(table);
	}
	output_printf(&draft->json, "]");
	return err;
}
