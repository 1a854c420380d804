#include "userspace/report/stack_list.h"

#include <errno.h>

enum field {
	FIELD_STACK_ID,
	FIELD_COUNT,
	FIELD_NS,
	FIELD_FIRST_DEPTH,
	FIELD_RUNS_INWARD,
};

/* clang-format off */
static const char entries_sql[] =
	"SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'),"
	"  json_extract(value, '$[2]'), json_extract(value, '$[3]'), json_extract(value, '$[4]')"
	"FROM json_each(:list) ORDER BY 3 DESC, 1";
/* clang-format on */

static int visit_entry(struct reader *reader, sqlite3_stmt *entry, stack_visitor *visit,
		       void *context)
{
	const struct listed_stack listed = {
		.stack = reader_stack(reader, entry, FIELD_STACK_ID),
		.is_missing = sqlite3_column_type(entry, FIELD_STACK_ID) == SQLITE_NULL,
		.count = sqlite3_column_int64(entry, FIELD_COUNT),
		.ns = sqlite3_column_int64(entry, FIELD_NS),
		.first_depth = sqlite3_column_int64(entry, FIELD_FIRST_DEPTH),
		.runs_inward = sqlite3_column_int(entry, FIELD_RUNS_INWARD),
	};

	return listed.stack ? visit(&listed, context) : -EINVAL;
}

int stack_list_visit(const struct table *table, const struct column *column, stack_visitor *visit,
		     void *context)
{
	if (table_is_null(table, column->key))
		return 0;

	struct reader *const reader = table_reader(table);
	sqlite3_stmt *const entries = reader_prepare(reader, "%s", entries_sql);
	int result =
		entries ? reader_bind_text(reader, entries, ":list", table_text(table, column->key))
			: -EINVAL;

	while (!result && (result = reader_step(reader, entries)) > 0)
		result = visit_entry(reader, entries, visit, context);
	sqlite3_finalize(entries);
	return result;
}
