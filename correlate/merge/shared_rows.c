#include "correlate/merge/shared_rows.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/hash.h"

static const enum keyed_row row_kinds[ROLE_MAPPED_LIMIT] = {
	[ROLE_FILE] = ROW_FILE,
	[ROLE_FRAME] = ROW_FRAME,
	[ROLE_STACK] = ROW_STACK,
	[ROLE_SHAPE] = ROW_SHAPE,
};

void shared_rows_map_strings(struct source *source)
{
	sqlite3_stmt *const rows =
		store_select(&source->store, "SELECT id, text FROM string", NULL, 0);

	while (source_next(source, rows))
		(void)source_map(
			source, ROLE_STRING, sqlite3_column_int64(rows, 0),
			ids_string(source->ids, source_cell(source, rows, 1, ROLE_TEXT).text));
}

/* The array with the merged timeline's ids, for sqlite3_free(). */
static char *renumber_frames(struct source *source, const char *json)
{
	sqlite3_str *const text = sqlite3_str_new(NULL);
	const char *separator = "";

	sqlite3_str_appendall(text, "[");
	for (char *end; *(json += strcspn(json, "0123456789")); json = end) {
		const struct mapping *const frame =
			source_find(source, ROLE_FRAME, strtoll(json, &end, 10));

		sqlite3_str_appendf(text, "%s%lld", separator, frame ? (long long)frame->id : 0);
		separator = ",";
	}
	sqlite3_str_appendall(text, "]");

	char *const frames = sqlite3_str_finish(text);

	if (!frames)
		store_fail(source->output, -ENOMEM);
	return frames;
}

static uint64_t key_of(const struct cell *cells, size_t count)
{
	uint64_t key = count;

	for (const struct cell *cell = cells; cell < cells + count; cell++) {
		key = hash_number(key + cell->type + 1);
		key = hash_number(key ^ (cell->type == CELL_TEXT ? hash_text(cell->text)
								 : (uint64_t)cell->integer));
	}
	return key ?: 1;
}

static void map_row(struct source *source, const struct merge_table *table,
		    const struct statements *sql, sqlite3_stmt *row)
{
	const enum role own_role = table->columns[0].role;
	const size_t count = merge_column_count(table);
	struct cell cells[MERGE_COLUMNS_MAX];
	char *frames = NULL;

	for (size_t i = 1; i < count; i++) {
		cells[i] = source_cell(source, row, (int)i, table->columns[i].role);
		if (table->columns[i].role == ROLE_FRAMES && cells[i].text)
			cells[i].text = frames = renumber_frames(source, cells[i].text);
	}
	cells[0] = INTEGER(ids_row(source->ids, row_kinds[own_role], key_of(cells + 1, count - 1)));
	if (ids_row_was_new(source->ids))
		store_run(source->output, sql->insert, cells, count);
	(void)source_map(source, own_role, sqlite3_column_int64(row, 0), cells[0].integer);
	sqlite3_free(frames);
}

void shared_rows_map(struct source *source, const struct merge_table *table,
		     const struct statements *sql)
{
	sqlite3_stmt *const rows = store_select(&source->store, sql->select, NULL, 0);

	while (source_next(source, rows))
		map_row(source, table, sql, rows);
}
