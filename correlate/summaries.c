#include "correlate/summaries.h"

#include "correlate/cover.h"
#include "correlate/summary.h"
#include "correlate/wait_summaries.h"

static const unsigned char summaries_sql[] = {
#include "summaries.sql.inc"
	0
};

/* Each query gives a duration and then its table's keys. */

static const char calls_sql[] =
	"SELECT duration_ns, thread_id, name_id, api, stack_id FROM cuda_call";

static const struct summary_table calls_table = {
	"INSERT INTO cuda_call_summary VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	.key_count = 4,
	.has_durations = true,
};

static const char ranges_sql[] =
	"SELECT duration_ns, thread_id, name_id, domain_id, depth IS NULL, unfinished"
	" FROM nvtx_range";

static const struct summary_table ranges_table = {
	"INSERT INTO nvtx_range_summary VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	.key_count = 5,
	.has_durations = true,
};

static const char ops_sql[] =
	"SELECT x.duration_ns, gpu_id, process_id, c.thread_id, kind, x.name_id, bytes,"
	" source_memory, destination_memory, x.start_ns"
	" FROM gpu_op x LEFT JOIN cuda_call c ON c.id = x.call_id"
	" WHERE gpu_id = ? ORDER BY x.start_ns";

static const struct summary_table ops_table = {
	"INSERT INTO gpu_op_summary VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	.key_count = 8,
	.has_durations = true,
};

/* Returns the row's duration. */
static int64_t add_row(struct summary *summary, sqlite3_stmt *row)
{
	struct summary_event event = { .ns = sqlite3_column_int64(row, 0) };

	for (size_t i = 0; i < summary->table->key_count; i++)
		event.keys[i] = summary_key(row, (int)i + 1);
	summary_add(summary, &event);
	return event.ns;
}

static void summarise(struct store *store, const char *sql, const struct summary_table *table)
{
	struct summary summary = { .store = store, .table = table };
	sqlite3_stmt *const rows = store_select(store, sql, NULL, 0);

	while (store_next(store, rows))
		(void)add_row(&summary, rows);
	summary_flush(&summary);
}

static void summarise_gpu(struct store *store, int64_t gpu)
{
	struct summary summary = { .store = store, .table = &ops_table };
	sqlite3_stmt *const ops = store_select(store, ops_sql, CELLS(INTEGER(gpu)));
	struct cover busy = { 0 };
	int64_t count = 0;

	for (; store_next(store, ops); count++) {
		const int64_t start = store_column_time(ops, (int)ops_table.key_count + 1);

		cover_add(&busy, start, start + add_row(&summary, ops));
	}
	summary_flush(&summary);
	if (count)
		store_run(store, "INSERT INTO gpu_total VALUES (?, ?, ?, ?, ?)",
			  CELLS(INTEGER(gpu), INTEGER(count), INTEGER(busy.start),
				INTEGER(busy.end), INTEGER(busy.ns)));
}

void summaries_write(struct store *store)
{
	store_script(store, (const char *)summaries_sql);
	wait_summaries_write(store);
	summarise(store, calls_sql, &calls_table);
	summarise(store, ranges_sql, &ranges_table);

	sqlite3_stmt *const gpus = store_select(store, "SELECT id FROM gpu", NULL, 0);

	while (store_next(store, gpus))
		summarise_gpu(store, sqlite3_column_int64(gpus, 0));
}
