#include "userspace/report/render.h"

#include <inttypes.h>
#include <math.h>

#include "correlate/utf8.h"

void render_exact(struct output *output, const struct table *table, const struct column *column)
{
	switch (column->type) {
	case COLUMN_FLAG:
		output_printf(output, "%s", table_integer(table, column->key) ? "true" : "false");
		break;
	case COLUMN_FRACTIONAL_NS:
		/* printf() alone would round a tie to even. */
		output_printf(output, "%.1f", round(table_real(table, column->key) * 10) / 10);
		break;
	case COLUMN_PERCENT:
		output_printf(output, "%.4f", table_real(table, column->key));
		break;
	default:
		output_printf(output, "%" PRId64, table_integer(table, column->key));
	}
}

/* Escapes more than JSON asks, so that the output is harmless in a terminal and in a web page. */
static void print_string(struct output *output, const char *text)
{
	output_printf(output, "\"");
	for (uint32_t previous = 0; *text;) {
		uint32_t code_point = 0;
		const size_t length = utf8_decode(text, &code_point);

		if (!length)
			output_printf(output, "\\\\x%02x", (unsigned char)*text);
		else if (utf8_acts_on_terminal(code_point))
			output_printf(output, "\\u%04" PRIx32, code_point);
		else if (*text == '"' || *text == '\\' || (*text == '/' && previous == '<'))
			output_printf(output, "\\%c", *text);
		else
			output_printf(output, "%.*s", (int)length, text);
		previous = code_point;
		text += length ? length : 1;
	}
	output_printf(output, "\"");
}

static void print_row(struct output *output, const struct table *table)
{
	const char *separator = "{";

	for (const struct column *const *each = table_columns(table); *each; each++) {
		const struct column *const column = *each;

		output_printf(output, "%s\"%s\": ", separator, column->key);
		if (table_is_null(table, column->key))
			output_printf(output, "null");
		else if (column_is_text(column))
			print_string(output, table_text(table, column->key));
		else
			render_exact(output, table, column);
		separator = ", ";
	}
	output_printf(output, "}");
}

static int print_table(struct output *output, struct table *table)
{
	const char *separator = "";
	int result = 0;

	output_printf(output, "  \"%s\": [", table_report(table)->name);
	while (!output_is_lost(output) && (result = table_next(table)) > 0) {
		output_printf(output, "%s\n    ", separator);
		print_row(output, table);
		separator = ",";
	}
	output_printf(output, "%s]", *separator ? "\n  " : "");
	return result < 0 ? result : 0;
}

int render_json(struct output *output, struct table *const *tables)
{
	output_printf(output, "{\n");
	for (struct table *const *table = tables; *table; table++) {
		const int err = print_table(output, *table);

		if (err)
			return err;
		output_printf(output, "%s\n", table[1] ? "," : "");
	}
	output_printf(output, "}\n");
	return 0;
}
