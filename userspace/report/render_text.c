#include "userspace/report/render.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/report/call_tree.h"
#include "userspace/report/display.h"
#include "userspace/report/layout.h"
#include "userspace/report/units.h"

/* As in perf: a profile has a long tail, whose trees would make up most of the output. */
#define SLIGHTEST_TREE_PERCENT 0.5

struct page {
	struct output *output;
	size_t row_limit; /* SIZE_MAX for whole tables */
	bool shows_estimate;
	bool shows_cut;
};

static struct figure format_figure(const struct table *table, const struct column *column)
{
	struct figure figure;

	switch (column->type) {
	case COLUMN_NS:
	case COLUMN_FRACTIONAL_NS:
		return units_duration(table_real(table, column->key));
	case COLUMN_BYTES:
		return units_bytes(table_real(table, column->key));
	case COLUMN_COUNT:
		return units_count(table_integer(table, column->key));
	case COLUMN_PERCENT:
		(void)snprintf(figure.text, sizeof(figure.text), "%.1f%%",
			       table_real(table, column->key));
		return figure;
	default:
		(void)snprintf(figure.text, sizeof(figure.text), "%" PRId64,
			       table_integer(table, column->key));
		return figure;
	}
}

/* The current row's cell, to free(). Only text is held to `width`. */
static char *format_cell(const struct table *table, const struct column *column, size_t width)
{
	const char *const key = column->shown_as ? column->shown_as : column->key;
	char marked[sizeof(struct figure) + 3];

	if (table_is_null(table, key))
		return display_fit("-", width, false);
	if (column->type == COLUMN_PATH)
		return display_fit_path(table_text(table, key), width);
	if (column_is_text(column))
		return display_fit(table_text(table, key), width, column->type == COLUMN_SIGNATURE);
	(void)snprintf(marked, sizeof(marked), "%s%s%s%s",
		       table_integer(table, column->cut_if) ? ">" : "",
		       table_integer(table, column->estimated_if) ? "~" : "",
		       column->is_change && table_real(table, key) > 0 ? "+" : "",
		       format_figure(table, column).text);
	return display_fit(marked, SIZE_MAX, false);
}

static int measure_row(struct layout *layout, const struct table *table)
{
	for (struct slot *slot = layout->slots; slot < layout->slots + layout->count; slot++) {
		char *const cell = format_cell(table, slot->column, DISPLAY_WIDEST_NAME);

		if (!cell)
			return -ENOMEM;

		const size_t width = display_width(cell);

		slot->width = MAX(slot->width, width);
		slot->has_values |= strcmp(cell, "0") != 0 && strcmp(cell, "-") != 0;
		free(cell);
	}
	return 0;
}

static size_t rows_shown(const struct page *page, const struct table *table)
{
	return MIN(table_row_count(table), MAX(page->row_limit, table_report(table)->top_rows));
}

static int plan(const struct page *page, struct table *table, struct layout *layout)
{
	for (const struct column *const *each = table_columns(table); *each; each++) {
		const struct column *const column = *each;

		if (column->heading && column->type != COLUMN_STACKS)
			layout->slots[layout->count++] =
				(struct slot){ column, .width = strlen(column->heading) };
	}
	for (size_t row = 0; row < rows_shown(page, table); row++) {
		const int result = table_next(table);
		const int err = result > 0 ? measure_row(layout, table) : result;

		if (err)
			return err;
	}
	table_rewind(table);
	layout_fit(layout, page->output->width);
	return 0;
}

/* Text is set to the left and figures to the right. */
static void print_cell(struct output *output, const struct layout *layout, const struct slot *slot,
		       enum style style, const char *cell)
{
	const size_t width = display_width(cell);
	const int padding = width < slot->width ? (int)(slot->width - width) : 0;
	const bool is_text = column_is_text(slot->column);

	output_printf(output, "%*s", is_text ? 0 : padding, "");
	output_styled(output, style, cell);
	if (slot == &layout->slots[layout->count - 1])
		output_printf(output, "\n");
	else
		output_printf(output, "%*s", LAYOUT_GAP + (is_text ? padding : 0), "");
}

static int print_row(struct page *page, const struct layout *layout, const struct table *table)
{
	for (const struct slot *slot = layout->slots; slot < layout->slots + layout->count;
	     slot++) {
		const struct column *const column = slot->column;
		char *const cell = format_cell(table, column, slot->width);

		if (!cell)
			return -ENOMEM;
		print_cell(page->output, layout, slot, column->idle ? STYLE_FAINT : STYLE_PLAIN,
			   cell);
		free(cell);
		page->shows_estimate |= table_integer(table, column->estimated_if) != 0;
		page->shows_cut |= table_integer(table, column->cut_if) != 0;
	}
	return 0;
}

static int print_trees(struct output *output, const struct table *table)
{
	bool has_trees = false;
	int err = 0;

	if (table_report(table)->grouping && table_real(table, "percent") < SLIGHTEST_TREE_PERCENT)
		return 0;
	for (const struct column *const *column = table_columns(table); !err && *column; column++) {
		if ((*column)->type == COLUMN_STACKS) {
			err = call_tree_print(output, table, *column);
			has_trees = true;
		}
	}
	output_printf(output, "%s", has_trees ? "\n" : "");
	return err;
}

/* The first title on a table counts the rows of both its parts. */
static int print_title(struct output *output, const struct table *table, size_t row, size_t shown)
{
	const struct report *const report = table_report(table);
	const char *const title = table_row_is_apart(table) ? report->apart_title : report->title;
	const size_t all = table_row_count(table) + table_rows_left_out(table);
	const char *const key = table_sorted_by(table) ?: "";
	const char *const sorted = *key ? "; sorted by " : "";

	if (row || shown == all)
		return output_paragraph(output, STYLE_TITLE, "%s%s%s", title, sorted, key);
	return output_paragraph(output, STYLE_TITLE, "%s%s%s (%s of %s rows)", title, sorted, key,
				units_count((int64_t)shown).text, units_count((int64_t)all).text);
}

static void print_headings(struct output *output, const struct layout *layout)
{
	for (const struct slot *slot = layout->slots; slot < layout->slots + layout->count; slot++)
		print_cell(output, layout, slot, STYLE_HEADING, slot->column->heading);
}

static int print_table(struct page *page, struct table *table)
{
	const size_t rows = rows_shown(page, table);
	struct layout layout = { 0 };
	bool is_apart = false;
	int err = plan(page, table, &layout);

	for (size_t row = 0; !err && row < rows && !output_is_lost(page->output); row++) {
		const int result = table_next(table);

		if (result <= 0)
			return result;
		if (!row || is_apart != table_row_is_apart(table)) {
			is_apart = table_row_is_apart(table);
			output_printf(page->output, "%s", row ? "\n" : "");
			err = print_title(page->output, table, row, rows);
			print_headings(page->output, &layout);
		}
		if (!err)
			err = print_row(page, &layout, table);
		if (!err)
			err = print_trees(page->output, table);
	}
	return err;
}

static int print_legend(const struct page *page)
{
	if (!page->shows_estimate && !page->shows_cut)
		return 0;
	return output_paragraph(
		page->output, STYLE_FAINT, "%s%s%s", page->shows_estimate ? "~ estimated" : "",
		page->shows_estimate && page->shows_cut ? "   " : "",
		page->shows_cut ? "> some were unfinished: only the part seen is counted" : "");
}

int render_text_tops(struct output *output, struct table *const *tables, size_t rows)
{
	struct page page = { output, .row_limit = rows };
	const char *separator = "";

	for (struct table *const *table = tables; *table; table++) {
		if (!table_row_count(*table))
			continue;
		output_printf(output, "%s", separator);
		separator = "\n";

		const int err = print_table(&page, *table);

		if (err)
			return err;
	}
	return print_legend(&page);
}

int render_text(struct output *output, struct table *const *tables)
{
	return render_text_tops(output, tables, SIZE_MAX);
}
