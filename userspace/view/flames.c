/* The weights of the stacks, on a CPU and off it, for the flame graphs. */
#include <errno.h>

#include "correlate/macros.h"
#include "userspace/report/common.h"
#include "userspace/report/json.h"
#include "userspace/report/waits.h"
#include "userspace/view/draft.h"

/* Lighter ones are added up, with no stack. */
#define ROWS_MAX 30000

enum field {
	FIELD_WEIGHT,
	FIELD_THREAD,
	FIELD_STATE,
	FIELD_STACK,
	FIELD_IS_LIGHT,
};

/* clang-format off */
#define SQL_HEAVIEST(weight, state, from) \
	"SELECT sum(weight), thread_id, state, iif(is_light, NULL, stack_id) AS stack, is_light FROM (" \
	"  SELECT *, row_number() OVER (ORDER BY weight DESC) > " AS_TEXT(ROWS_MAX) " AS is_light" \
	"  FROM (SELECT " weight " AS weight, thread_id, " state " AS state, stack_id" \
	"    FROM " from " GROUP BY 2, 3, 4)" \
	") GROUP BY 2, 3, 4, 5 ORDER BY 1 DESC"

static const char on_cpu_sql[] =
	SQL_HEAVIEST("count(*)", "NULL", "(" SQL_CHOSEN_SAMPLES SQL_UNMERGED ")");

static const char off_cpu_sql[] =
	"WITH" SQL_OFF_CPU SQL_HEAVIEST("sum(ns)", "iif(idle, 'idle', state)", "off_cpu");
/* clang-format on */

static int write_weight(struct draft *draft, sqlite3_stmt *row)
{
	const char *const state = reader_text(row, FIELD_STATE);
	const int64_t stack = draft_column(row, FIELD_STACK);

	output_printf(&draft->json, "{\"weight\": %lld", sqlite3_column_int64(row, FIELD_WEIGHT));
	draft_value(draft, "thread_id", draft_column(row, FIELD_THREAD));
	json_text_member(&draft->json, "state", *state ? state : NULL);
	draft_value(draft, "stack", stack);
	draft_value(draft, "is_light", draft_column(row, FIELD_IS_LIGHT));
	output_printf(&draft->json, "}");
	return mentions_add(&draft->stacks, stack);
}

static int write_weights(struct draft *draft, const char *key, const char *sql)
{
	sqlite3_stmt *const rows = reader_prepare(draft->reader, "%s", sql);
	int result = rows ? 0 : -EINVAL;

	output_printf(&draft->json, ", \"%s\": [", key);
	for (const char *comma = ""; !result && (result = reader_step(draft->reader, rows)) > 0;
	     comma = ", ") {
		output_printf(&draft->json, "%s", comma);
		result = write_weight(draft, rows);
	}
	output_printf(&draft->json, "]");
	sqlite3_finalize(rows);
	return result;
}

int flames_write(struct draft *draft)
{
	return write_weights(draft, "on_cpu", on_cpu_sql)
		       ?: write_weights(draft, "off_cpu", off_cpu_sql);
}
