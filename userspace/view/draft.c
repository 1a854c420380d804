#include "userspace/view/draft.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/report/json.h"

#define FIRST_CAPACITY 256

int draft_out_of_memory(void)
{
	message_error("out of memory; make a smaller page with --time, --pid or --max-events");
	return -ENOMEM;
}

int mentions_add(struct mentions *mentions, int64_t id)
{
	if (id == VALUE_NONE || key_map_get(&mentions->seen, (uint64_t)id))
		return 0;
	if (mentions->count == mentions->capacity) {
		const size_t capacity = MAX(2 * mentions->capacity, FIRST_CAPACITY);
		int64_t *const ids = reallocarray(mentions->ids, capacity, sizeof(*ids));

		if (!ids)
			return draft_out_of_memory();
		mentions->ids = ids;
		mentions->capacity = capacity;
	}
	mentions->ids[mentions->count++] = id;
	return key_map_put(&mentions->seen, (uint64_t)id, mentions) ? draft_out_of_memory() : 0;
}

void mentions_release(struct mentions *mentions)
{
	key_map_clear(&mentions->seen, NULL);
	free(mentions->ids);
}

int64_t draft_column(sqlite3_stmt *row, int column)
{
	sqlite3_value *const value = sqlite3_column_value(row, column);

	return sqlite3_value_type(value) == SQLITE_NULL ? VALUE_NONE : sqlite3_value_int64(value);
}

void draft_value(struct draft *draft, const char *key, int64_t value)
{
	if (value == VALUE_NONE)
		json_text_member(&draft->json, key, NULL);
	else
		json_number_member(&draft->json, key, value);
}

static void write_row(struct output *json, sqlite3_stmt *row)
{
	for (int column = 0; column < sqlite3_column_count(row); column++) {
		const int type = sqlite3_column_type(row, column);

		output_printf(json, "%s\"%s\": ", column ? ", " : "{",
			      sqlite3_column_name(row, column) ?: "");
		if (type == SQLITE_NULL)
			output_printf(json, "null");
		else if (type == SQLITE_INTEGER)
			output_printf(json, "%lld", sqlite3_column_int64(row, column));
		else
			json_string(json, reader_text(row, column));
	}
	output_printf(json, "}");
}

int draft_rows(struct draft *draft, const char *key, const char *sql)
{
	sqlite3_stmt *const rows = reader_prepare(draft->reader, "%s", sql);
	int result = rows ? reader_step(draft->reader, rows) : -EINVAL;

	output_printf(&draft->json, ", \"%s\": [", key);
	for (const char *comma = ""; result > 0; comma = ", ") {
		output_printf(&draft->json, "%s", comma);
		write_row(&draft->json, rows);
		result = reader_step(draft->reader, rows);
	}
	output_printf(&draft->json, "]");
	sqlite3_finalize(rows);
	return result;
}
