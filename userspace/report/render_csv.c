#include "userspace/report/render.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "userspace/report/display.h"

/* A spreadsheet runs a field that starts with one of these, quoted or not. */
#define FORMULA_STARTS "=+-@"

struct header {
	bool names_report;
	const char *keys[REPORTS_MAX * TABLE_COLUMNS_MAX];
	size_t count;
};

static void add_key(struct header *header, const char *key)
{
	for (size_t i = 0; i < header->count; i++) {
		if (strcmp(header->keys[i], key) == 0)
			return;
	}
	header->keys[header->count++] = key;
}

static const struct column *find_column(const struct table *table, const char *key)
{
	const struct column *const *column = table_columns(table);

	while (*column && strcmp((*column)->key, key) != 0)
		column++;
	return *column;
}

static int print_string(struct output *output, const char *raw)
{
	char *const text = display_fit(raw, SIZE_MAX, false);

	if (!text)
		return -ENOMEM;

	const bool is_formula = strspn(text + strspn(text, " "), FORMULA_STARTS) > 0;
	const char *rest = text;

	output_printf(output, "\"%s", is_formula ? "'" : "");
	for (const char *quote; (quote = strchr(rest, '"')); rest = quote + 1)
		output_printf(output, "%.*s\"\"", (int)(quote - rest), rest);
	output_printf(output, "%s\"", rest);
	free(text);
	return 0;
}

static int print_row(struct output *output, const struct header *header, const struct table *table)
{
	int err = 0;

	if (header->names_report)
		output_printf(output, "%s,", table_report(table)->name);
	for (size_t i = 0; !err && i < header->count; i++) {
		const struct column *const column = find_column(table, header->keys[i]);

		if (column && !table_is_null(table, column->key)) {
			if (column_is_text(column))
				err = print_string(output, table_text(table, column->key));
			else
				render_exact(output, table, column);
		}
		output_printf(output, "%c", i + 1 < header->count ? ',' : '\n');
	}
	return err;
}

static int print_table(struct output *output, const struct header *header, struct table *table)
{
	int err = 0;

	while (!err && !output_is_lost(output)) {
		const int result = table_next(table);

		if (result <= 0)
			return result;
		err = print_row(output, header, table);
	}
	return err;
}

int render_csv(struct output *output, struct table *const *tables)
{
	struct header header = { .names_report = tables[0] && tables[1] };
	int err = 0;

	for (struct table *const *table = tables; *table; table++) {
		for (const struct column *const *column = table_columns(*table); *column;
		     column++) {
			if ((*column)->type != COLUMN_STACKS)
				add_key(&header, (*column)->key);
		}
	}
	if (header.names_report)
		output_printf(output, "report,");
	for (size_t i = 0; i < header.count; i++)
		output_printf(output, "%s%c", header.keys[i], i + 1 < header.count ? ',' : '\n');
	for (struct table *const *table = tables; !err && *table; table++)
		err = print_table(output, &header, *table);
	return err;
}
