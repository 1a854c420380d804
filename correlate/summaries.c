#include "correlate/summaries.h"

#include "correlate/btree_reader.h"
#include "correlate/columns.h"
#include "correlate/cover.h"
#include "correlate/summary.h"
#include "correlate/wait_summaries.h"

static const unsigned char summaries_sql[] = {
#include "summaries.sql.inc"
	0
};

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

static void summarise_ranges(struct store *store)
{
	struct summary summary = { .store = store, .table = &ranges_table };
	struct btree_reader *const ranges = btree_reader_open(store, "nvtx_range");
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
	btree_reader_close(ranges);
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
	store_run(store, "INSERT INTO gpu_total VALUES (?, ?, ?, ?, ?)",
		  CELLS(INTEGER(gpu), INTEGER(count), INTEGER(busy.start), INTEGER(busy.end),
			INTEGER(busy.ns)));
	return has_op;
}

static void summarise_cuda(struct store *store)
{
	struct btree_reader *const calls = btree_reader_open(store, "cuda_call");
	struct btree_reader *const ops = btree_reader_open(store, "gpu_op");
	struct cell op[GPU_OP_COLUMNS];

	summarise_calls(store, calls);
	for (bool has_op = btree_reader_next(ops, op, GPU_OP_COLUMNS); has_op;)
		has_op = summarise_gpu(store, ops, calls, op);
	btree_reader_close(ops);
	btree_reader_close(calls);
}

void summaries_write(struct store *store)
{
	store_script(store, (const char *)summaries_sql);
	wait_summaries_write(store);
	summarise_cuda(store);
	summarise_ranges(store);
}
