#include "correlate/gpu_summaries.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/btree_reader.h"
#include "correlate/columns.h"
#include "correlate/cover.h"
#include "correlate/side_thread.h"
#include "correlate/sqlite_descriptor.h"
#include "correlate/summary.h"

/* A thread pays for itself in a timeline of this many pages. */
#define SIDE_THREAD_FROM 1024

struct gpu_summaries {
	struct side_thread side;
	struct btree_reader *calls;
	struct btree_reader *ops;
	struct btree_reader *ranges;
};

static const char has_events_sql[] = "SELECT 1 FROM cuda_call UNION ALL SELECT 1 FROM gpu_op"
				     " UNION ALL SELECT 1 FROM nvtx_range";

static const char total_sql[] = "INSERT INTO gpu_total VALUES (?, ?, ?, ?, ?)";

static const struct summary_table calls_table = {
	"INSERT INTO cuda_call_summary VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	.key_count = 4,
	.has_durations = true,
};

static const struct summary_table ranges_table = {
	"INSERT INTO nvtx_range_summary VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	.key_count = 5,
	.has_durations = true,
};

static const struct summary_table ops_table = {
	"INSERT INTO gpu_op_summary VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	.key_count = 8,
	.has_durations = true,
};

static void summarise_calls(struct store *store, struct btree_reader *calls)
{
	struct summary summary = { .store = store, .table = &calls_table };
	struct cell call[CUDA_CALL_COLUMNS];

	while (btree_reader_next(calls, call, ARRAY_SIZE(call))) {
		const struct summary_event event = {
			.keys = { summary_key(call[CUDA_CALL_THREAD]),
				  summary_key(call[CUDA_CALL_NAME]),
				  summary_key(call[CUDA_CALL_API]),
				  summary_key(call[CUDA_CALL_STACK]) },
			.ns = call[CUDA_CALL_DURATION].integer,
		};

		summary_add(&summary, &event);
	}
	summary_flush(&summary);
}

static void summarise_ranges(struct store *store, struct btree_reader *ranges)
{
	struct summary summary = { .store = store, .table = &ranges_table };
	struct cell range[NVTX_RANGE_COLUMNS];

	while (btree_reader_next(ranges, range, ARRAY_SIZE(range))) {
		const struct summary_event event = {
			.keys = { summary_key(range[NVTX_RANGE_THREAD]),
				  summary_key(range[NVTX_RANGE_NAME]),
				  summary_key(range[NVTX_RANGE_DOMAIN]),
				  range[NVTX_RANGE_DEPTH].type == CELL_NULL,
				  summary_key(range[NVTX_RANGE_UNFINISHED]) },
			.ns = range[NVTX_RANGE_DURATION].integer,
		};

		summary_add(&summary, &event);
	}
	summary_flush(&summary);
}

static int64_t launcher_of(struct btree_reader *calls, struct cell call_id)
{
	struct cell call[CUDA_CALL_THREAD + 1];

	return call_id.type != CELL_NULL &&
			       btree_reader_find(calls, call_id.integer, call, ARRAY_SIZE(call))
		       ? summary_key(call[CUDA_CALL_THREAD])
		       : SUMMARY_NULL;
}

/* From `op`, which is its first, to the next GPU's first. Returns false if there is none. */
static bool summarise_gpu(struct store *store, struct btree_reader *ops, struct btree_reader *calls,
			  struct cell op[GPU_OP_COLUMNS])
{
	struct summary summary = { .store = store, .table = &ops_table };
	const int64_t gpu = op[GPU_OP_GPU].integer;
	struct cover busy = { 0 };
	int64_t count = 0;
	bool has_op = true;

	for (; has_op && op[GPU_OP_GPU].integer == gpu; count++) {
		const struct summary_event event = {
			.keys = { gpu, summary_key(op[GPU_OP_PROCESS]),
				  launcher_of(calls, op[GPU_OP_CALL]), summary_key(op[GPU_OP_KIND]),
				  summary_key(op[GPU_OP_NAME]), summary_key(op[GPU_OP_BYTES]),
				  summary_key(op[GPU_OP_SOURCE_MEMORY]),
				  summary_key(op[GPU_OP_DESTINATION_MEMORY]) },
			.ns = op[GPU_OP_DURATION].integer,
		};

		summary_add(&summary, &event);
		cover_add(&busy, op[GPU_OP_START].integer, op[GPU_OP_START].integer + event.ns);
		has_op = btree_reader_next(ops, op, GPU_OP_COLUMNS);
	}
	summary_flush(&summary);
	store_run(store, total_sql,
		  CELLS(INTEGER(gpu), INTEGER(count), INTEGER(busy.start), INTEGER(busy.end),
			INTEGER(busy.ns)));
	return has_op;
}

static void summarise(void *context)
{
	struct gpu_summaries *const summaries = context;
	struct store *const store = &summaries->side.store;
	struct cell op[GPU_OP_COLUMNS];

	summarise_calls(store, summaries->calls);
	for (bool has_op = btree_reader_next(summaries->ops, op, GPU_OP_COLUMNS); has_op;)
		has_op = summarise_gpu(store, summaries->ops, summaries->calls, op);
	summarise_ranges(store, summaries->ranges);
}

static struct btree_reader *open_for(struct side_thread *side, const char *table)
{
	struct btree_reader *const reader = btree_reader_open(side->owner, table);

	btree_reader_hand_over(reader, &side->store);
	return reader;
}

struct gpu_summaries *gpu_summaries_begin(struct store *store, const char *tables_sql)
{
	if (!store_query(store, has_events_sql, NULL, 0))
		return NULL;

	struct gpu_summaries *const summaries = calloc(1, sizeof(*summaries));

	if (!summaries) {
		store_fail(store, -ENOMEM);
		return NULL;
	}

	struct side_thread *const side = &summaries->side;

	side->owner = store;
	store_fail(&side->store, sqlite_descriptor_open_temporary(&side->store.db));
	store_script(&side->store, "PRAGMA journal_mode = OFF; BEGIN");
	store_script(&side->store, tables_sql);
	summaries->calls = open_for(side, "cuda_call");
	summaries->ops = open_for(side, "gpu_op");
	summaries->ranges = open_for(side, "nvtx_range");
	if (store_query(store, "PRAGMA main.page_count", NULL, 0) >= SIDE_THREAD_FROM)
		side_thread_launch(side);
	side_thread_start(side, summarise, summaries);
	return summaries;
}

static struct cell cell_of(struct store *store, sqlite3_stmt *row, int column)
{
	const int type = sqlite3_column_type(row, column);

	if (type == SQLITE_INTEGER)
		return INTEGER(sqlite3_column_int64(row, column));
	if (type == SQLITE_FLOAT)
		return REAL(sqlite3_column_double(row, column));

	const char *const text = (const char *)sqlite3_column_text(row, column);

	if (!text && type != SQLITE_NULL)
		store_fail(store, -ENOMEM);
	return TEXT(text);
}

static void copy_rows(struct side_thread *side, const char *select_sql, const char *insert_sql)
{
	sqlite3_stmt *const rows = store_select(&side->store, select_sql, NULL, 0);
	struct cell cells[SUMMARY_COLUMNS_MAX];

	while (!side->owner->error && store_next(&side->store, rows)) {
		const int count = sqlite3_column_count(rows);

		for (int i = 0; i < count; i++)
			cells[i] = cell_of(side->owner, rows, i);
		store_run(side->owner, insert_sql, cells, (size_t)count);
	}
	store_fail(side->owner, side->store.error);
}

void gpu_summaries_finish(struct gpu_summaries *summaries)
{
	if (!summaries)
		return;

	struct side_thread *const side = &summaries->side;

	side_thread_end(side);
	copy_rows(side, "SELECT * FROM cuda_call_summary", calls_table.insert_sql);
	copy_rows(side, "SELECT * FROM gpu_op_summary", ops_table.insert_sql);
	copy_rows(side, "SELECT * FROM gpu_total", total_sql);
	copy_rows(side, "SELECT * FROM nvtx_range_summary", ranges_table.insert_sql);
	btree_reader_close(summaries->calls);
	btree_reader_close(summaries->ops);
	btree_reader_close(summaries->ranges);
	store_release(&side->store);
	/* Nothing in it is needed any more. */
	(void)sqlite3_close(side->store.db);
	free(summaries);
}
