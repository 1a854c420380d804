#include "correlate/table_reader.h"

/* clang-format off */
static const struct table {
	const char *name;
	const char *index;   /* by which it is read, or NULL */
	const char *columns; /* as in columns.h */
	const char *keys;
	size_t key_count;
} tables[LARGE_TABLES] = {
	[TABLE_THREAD_STATE] = { "thread_state", NULL,
		"thread_id, start_ns, duration_ns, state, cpu, waker_id, wake_source,"
		" preempted_by_id, off_cpu_ns, unfinished, behind_id, throttled_ns",
		"thread_id, start_ns", 2 },
	[TABLE_SYSCALL] = { "syscall", NULL,
		"thread_id, start_ns, tie, duration_ns, name_id, ret, failed, file_id, futex,"
		" unfinished",
		"thread_id, start_ns", 2 },
	[TABLE_WAIT_STACK] = { "wait_stack", NULL,
		"thread_id, start_ns, duration_ns, stack_id, function_id",
		"thread_id, start_ns", 2 },
	[TABLE_CUDA_CALL] = { "cuda_call", .columns =
		"id, thread_id, start_ns, duration_ns, name_id, api, correlation_id, ret, stack_id" },
	[TABLE_CUDA_CALL_BY_THREAD] = { "cuda_call", "cuda_call_by_thread",
		"thread_id, api, start_ns, id",
		"thread_id, api, start_ns", 3 },
	[TABLE_GPU_OP] = { "gpu_op", NULL,
		"gpu_id, start_ns, tie, duration_ns, process_id, call_id, context, stream, kind,"
		" name_id, symbol_id, bytes, source_memory, destination_memory, graph_id,"
		" graph_node_id, shape_id",
		"gpu_id, start_ns", 2 },
	[TABLE_NVTX_RANGE] = { "nvtx_range", .columns =
		"thread_id, start_ns, duration_ns, name_id, domain_id, depth, unfinished,"
		" end_thread_id" },
};
/* clang-format on */

/* A page does not say which column is which. */
static bool has_usual_columns(struct store *store, const struct table *table)
{
	if (table->index)
		return store_query(store,
				   "SELECT group_concat(name, ', ') = ? FROM pragma_index_info(?)",
				   CELLS(TEXT(table->keys), TEXT(table->index)));
	return store_query(store, "SELECT group_concat(name, ', ') = ? FROM pragma_table_info(?)",
			   CELLS(TEXT(table->columns), TEXT(table->name)));
}

struct table_reader table_reader_open(struct store *store, enum large_table table)
{
	const char *const tree = tables[table].index ?: tables[table].name;
	const bool reads_pages =
		btree_reader_can_read(store, tree) && has_usual_columns(store, &tables[table]);

	return (struct table_reader){ store, table,
				      .pages =
					      reads_pages ? btree_reader_open(store, tree) : NULL };
}

void table_reader_close(struct table_reader *reader)
{
	btree_reader_close(reader->pages);
	/* These can only repeat a step's error. */
	(void)sqlite3_finalize(reader->all_rows);
	(void)sqlite3_finalize(reader->rows_from[FORWARDS]);
	(void)sqlite3_finalize(reader->rows_from[BACKWARDS]);
	(void)sqlite3_finalize(reader->one_row);
}

/* It frees `rest`, which is NULL if memory ran out. */
static void prepare(struct table_reader *reader, char *rest, sqlite3_stmt **rows)
{
	struct store *const store = reader->store;
	const struct table *const table = &tables[reader->table];
	char *const sql =
		rest ? sqlite3_mprintf("SELECT %s FROM %s %s", table->columns, table->name, rest)
		     : NULL;

	if (!store->error)
		store_check(store, sql ? sqlite3_prepare_v2(store->db, sql, -1, rows, NULL)
				       : SQLITE_NOMEM);
	sqlite3_free(sql);
	sqlite3_free(rest);
}

static void restart(struct store *store, sqlite3_stmt *rows, const int64_t *values, size_t count)
{
	/* This can only repeat the last step's error. */
	(void)sqlite3_reset(rows);
	for (size_t i = 0; i < count && !store->error; i++)
		store_check(store, sqlite3_bind_int64(rows, (int)i + 1, values[i]));
}

static bool step(struct store *store, sqlite3_stmt *rows, struct cell *cells, size_t count)
{
	if (!store_next(store, rows))
		return false;
	store_integers(rows, cells, count);
	return true;
}

void table_reader_seek(struct table_reader *reader, const int64_t *key, enum direction direction)
{
	const struct table *const table = &tables[reader->table];
	const bool goes_back = direction == BACKWARDS;
	sqlite3_stmt **const rows = &reader->rows_from[direction];

	if (reader->pages) {
		btree_reader_seek(reader->pages, key, table->key_count, direction);
		return;
	}
	if (!*rows)
		prepare(reader,
			sqlite3_mprintf("WHERE (%s) %s (?, ?%s) ORDER BY %s", table->keys,
					goes_back ? "<" : ">=", table->key_count > 2 ? ", ?" : "",
					goes_back ? "1 DESC, 2 DESC, 3 DESC" : "1, 2, 3"),
			rows);
	reader->rows = *rows;
	restart(reader->store, *rows, key, table->key_count);
}

void table_reader_pause(struct table_reader *reader)
{
	restart(reader->store, reader->rows, NULL, 0);
}

bool table_reader_next(struct table_reader *reader, struct cell *cells, size_t count)
{
	if (reader->pages)
		return btree_reader_next(reader->pages, cells, count);
	if (!reader->rows) {
		prepare(reader, sqlite3_mprintf("NOT INDEXED"), &reader->all_rows);
		reader->rows = reader->all_rows;
	}
	return step(reader->store, reader->rows, cells, count);
}

bool table_reader_find(struct table_reader *reader, int64_t rowid, struct cell *cells, size_t count)
{
	if (reader->pages)
		return btree_reader_find(reader->pages, rowid, cells, count);
	if (!reader->one_row)
		prepare(reader, sqlite3_mprintf("WHERE rowid = ?"), &reader->one_row);
	restart(reader->store, reader->one_row, &rowid, 1);

	const bool is_found = step(reader->store, reader->one_row, cells, count);

	restart(reader->store, reader->one_row, NULL, 0);
	return is_found;
}
