#include "userspace/report/render.h"

#include <inttypes.h>
#include <math.h>

#include "correlate/utf8.h"
#include "userspace/report/stack_list.h"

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

static void print_member(struct output *output, const char *key, const char *text)
{
	output_printf(output, ", \"%s\": %s", key, text ? "" : "null");
	if (text)
		print_string(output, text);
}

static void print_frame(struct output *output, const struct place *frame)
{
	const bool has_address = frame->is_nameless && frame->name[0] != '[';

	output_printf(output, "{\"kind\": \"%s\"", place_kind_name(frame->kind));
	print_member(output, "function", frame->is_nameless ? NULL : frame->name);
	print_member(output, "address", has_address ? frame->name : NULL);
	print_member(output, "module", frame->module);
	print_member(output, "file", frame->file);
	output_printf(output, ", \"inlined\": %s", frame->is_inlined ? "true" : "false");
	if (frame->line)
		output_printf(output, ", \"line\": %" PRId64 "}", frame->line);
	else
		output_printf(output, ", \"line\": null}");
}

struct list {
	struct output *output;
	size_t length;
};

static int print_stack(const struct listed_stack *listed, void *context)
{
	struct list *const list = context;

	output_printf(list->output,
		      "%s\n      {\"count\": %" PRId64 ", \"total_ns\": %" PRId64 ", \"stack\": [",
		      list->length++ ? "," : "", listed->count, listed->ns);
	for (size_t depth = 0; !listed->is_missing && depth < listed->stack->depth; depth++) {
		output_printf(list->output, "%s", depth ? ", " : "");
		print_frame(list->output, listed->stack->frames[depth]);
	}
	output_printf(list->output, "]}");
	return 0;
}

static int print_stacks(struct output *output, const struct table *table,
			const struct column *column)
{
	struct list list = { .output = output };

	output_printf(output, "[");

	const int err = stack_list_visit(table, column, print_stack, &list);

	output_printf(output, "]");
	return err;
}

static int print_row(struct output *output, const struct table *table)
{
	const char *separator = "{";
	int err = 0;

	for (const struct column *const *each = table_columns(table); !err && *each; each++) {
		const struct column *const column = *each;

		output_printf(output, "%s\"%s\": ", separator, column->key);
		if (column->type == COLUMN_STACKS)
			err = print_stacks(output, table, column);
		else if (table_is_null(table, column->key))
			output_printf(output, "null");
		else if (column_is_text(column))
			print_string(output, table_text(table, column->key));
		else
			render_exact(output, table, column);
		separator = ", ";
	}
	output_printf(output, "}");
	return err;
}

static int print_table(struct output *output, struct table *table)
{
	const char *separator = "";
	int result = 0;

	output_printf(output, "  \"%s\": [", table_report(table)->name);
	while (result >= 0 && !output_is_lost(output) && (result = table_next(table)) > 0) {
		output_printf(output, "%s\n    ", separator);
		result = print_row(output, table);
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
