#include "userspace/report/render.h"

#include <inttypes.h>
#include <math.h>

#include "userspace/report/json.h"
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

struct list {
	struct output *output;
	size_t length;
};

static int print_stack(const struct listed_stack *listed, void *context)
{
	struct list *const list = context;

	output_printf(list->output,
		      "%s\n      {\"count\": %" PRId64 ", \"total_ns\": %" PRId64 ", \"stack\": ",
		      list->length++ ? "," : "", listed->count, listed->ns);
	json_stack(list->output, listed->is_missing ? NULL : listed->stack);
	output_printf(list->output, "}");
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
			json_string(output, table_text(table, column->key));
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

int render_json_members(struct output *output, struct table *const *tables)
{
	for (struct table *const *table = tables; *table; table++) {
		const int err = print_table(output, *table);

		if (err)
			return err;
		output_printf(output, "%s\n", table[1] ? "," : "");
	}
	return 0;
}

int render_json(struct output *output, struct table *const *tables)
{
	output_printf(output, "{\n");

	const int err = render_json_members(output, tables);

	if (!err)
		output_printf(output, "}\n");
	return err;
}
