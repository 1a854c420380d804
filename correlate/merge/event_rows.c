#include "correlate/merge/event_rows.h"

#include <errno.h>

#include "correlate/merge/seams.h"

#define NO_SEAM INT64_MIN

struct copy {
	struct source *source;
	const struct merge_table *table;
	const struct statements *sql;
	size_t column_count;
	int owner_column;
	int time_column;
	int duration_column;
	int call_column;

	const struct mapping *owner; /* of the last row */
	int64_t seam;                /* that one's */
};

/* clang-format off */
static const char seam_sql[] =
	"SELECT ifnull(max(end_ns), ?4) FROM coverage"
	" WHERE table_number = ?1 AND owner = ?2 AND input <> ?3";

/* Each file has mapped CUPTI's clock for itself. */
static const char same_call_sql[] =
	"SELECT id FROM cuda_call WHERE thread_id = ?1 AND api = ?2"
	" AND start_ns BETWEEN ?3 - 1000000 AND ?3 + 1000000 AND correlation_id IS ?4"
	" ORDER BY abs(start_ns - ?3) LIMIT 1";
/* clang-format on */

static int64_t seam_of(struct copy *copy, sqlite3_stmt *row)
{
	struct source *const source = copy->source;
	const int64_t number = copy->table - merge_tables;
	struct mapping *const owner =
		copy->owner_column < 0
			? NULL
			: source_find(source, copy->table->columns[copy->owner_column].role,
				      sqlite3_column_int64(row, copy->owner_column));

	if (!owner)
		return NO_SEAM;
	if (owner == copy->owner)
		return copy->seam;
	if (!(owner->tables_covered >> number & 1))
		store_run(source->output, "REPLACE INTO coverage VALUES (?, ?, ?, ?)",
			  CELLS(INTEGER(number), INTEGER(owner->id), INTEGER(source->input),
				INTEGER(owner->has_ended ? INT64_MAX : source->end)));
	owner->tables_covered |= (uint64_t)1 << number;
	copy->owner = owner;
	copy->seam = !owner->is_shared
			     ? NO_SEAM
			     : store_query(source->output, seam_sql,
					   CELLS(INTEGER(number), INTEGER(owner->id),
						 INTEGER(source->input), INTEGER(NO_SEAM)));
	return copy->seam;
}

/* Work that follows a seam may have been launched before it, by a call that is there already. */
static void find_earlier_call(struct source *source, struct cell *call)
{
	if (call->type == CELL_NULL ||
	    store_query(source->output, "SELECT 1 FROM cuda_call WHERE id = ?", CELLS(*call)))
		return;

	sqlite3_stmt *const row = store_select(
		&source->store,
		"SELECT thread_id, api, start_ns, correlation_id FROM cuda_call WHERE id = ?",
		CELLS(INTEGER(call->integer - source->call_base)));
	int64_t id = 0;

	while (source_next(source, row))
		id = store_query(source->output, same_call_sql,
				 CELLS(source_cell(source, row, 0, ROLE_THREAD),
				       source_cell(source, row, 1, ROLE_NUMBER),
				       source_cell(source, row, 2, ROLE_TIME),
				       source_cell(source, row, 3, ROLE_NUMBER)));
	*call = NONZERO(id);
}

/* Whether a row of a task that an earlier input has too is new, in whole or in part. */
static bool is_news(struct copy *copy, struct cell *cells, int64_t seam)
{
	if (copy->time_column < 0)
		return false;

	const int64_t start = cells[copy->time_column].integer;
	const int64_t duration =
		copy->duration_column < 0 ? 0 : cells[copy->duration_column].integer;

	if (start <= seam && start + duration <= seam)
		return false;
	if (start < seam && !seams_mend(copy->source, copy->table, copy->sql, cells, seam))
		return false;
	if (copy->call_column >= 0)
		find_earlier_call(copy->source, &cells[copy->call_column]);
	return true;
}

static void copy_row(struct copy *copy, sqlite3_stmt *row)
{
	struct source *const source = copy->source;
	const int64_t seam = seam_of(copy, row);
	struct cell cells[MERGE_COLUMNS_MAX];

	for (size_t i = 0; i < copy->column_count; i++)
		cells[i] = source_cell(source, row, (int)i, copy->table->columns[i].role);
	if (seam != NO_SEAM && !is_news(copy, cells, seam))
		return;
	store_run(source->output, copy->sql->insert, cells, copy->column_count);
	/* Its key is missing, or is another row's. */
	if (seam == NO_SEAM && !source->output->error && !sqlite3_changes(source->output->db))
		store_fail(&source->store, -EBADMSG);
}

void event_rows_copy(struct source *source, const struct merge_table *table,
		     const struct statements *sql)
{
	struct copy copy = {
		source,
		table,
		sql,
		merge_column_count(table),
		.owner_column = merge_column_find(table, table->owner),
		.time_column = merge_column_find(table, table->time),
		.duration_column = merge_column_find(table, "duration_ns"),
		.call_column = merge_column_find(table, "call_id"),
	};
	sqlite3_stmt *const rows = store_select(&source->store, sql->select, NULL, 0);

	while (source_next(source, rows))
		copy_row(&copy, rows);
}
