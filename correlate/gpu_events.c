#include "correlate/gpu_events.h"

#include "correlate/columns.h"
#include "correlate/table_reader.h"

/* Nothing finds a call's operations, so they lead. */
void gpu_events_visit_launches(struct store *store, struct period window,
			       void (*visit)(void *context, const struct launch_event *launch),
			       void *context)
{
	struct table_reader ops = table_reader_open(store, TABLE_GPU_OP);
	struct table_reader calls = table_reader_open(store, TABLE_CUDA_CALL);
	struct cell op[GPU_OP_NAME + 1];
	struct cell call[CUDA_CALL_NAME + 1];

	while (table_reader_next(&ops, op, ARRAY_SIZE(op))) {
		if (op[GPU_OP_CALL].type == CELL_NULL ||
		    !table_reader_find(&calls, op[GPU_OP_CALL].integer, call, ARRAY_SIZE(call)))
			continue;

		const struct launch_event launch = {
			.process = op[GPU_OP_PROCESS].integer,
			.thread = call[CUDA_CALL_THREAD].integer,
			.name = op[GPU_OP_NAME].integer,
			.call_name = call[CUDA_CALL_NAME].integer,
			.is_kernel = op[GPU_OP_KIND].type != CELL_NULL &&
				     op[GPU_OP_KIND].integer == GPU_OP_KERNEL,
			.call = period_of(call[CUDA_CALL_START], call[CUDA_CALL_DURATION]),
			.run = period_of(op[GPU_OP_START], op[GPU_OP_DURATION]),
		};

		if (launch.call.start >= window.start && launch.call.start < window.end)
			visit(context, &launch);
	}
	table_reader_close(&calls);
	table_reader_close(&ops);
}

void gpu_events_visit_ranges(struct store *store,
			     void (*visit)(void *context, const struct range_event *range),
			     void *context)
{
	struct table_reader ranges = table_reader_open(store, TABLE_NVTX_RANGE);
	struct cell row[NVTX_RANGE_COLUMNS];

	while (table_reader_next(&ranges, row, ARRAY_SIZE(row))) {
		const int64_t thread = row[NVTX_RANGE_THREAD].integer;
		const int64_t end_thread = row[NVTX_RANGE_END_THREAD].integer;
		const bool is_start_end = row[NVTX_RANGE_DEPTH].type == CELL_NULL;
		const struct range_event range = {
			.thread = thread,
			.name = row[NVTX_RANGE_NAME].integer,
			.domain = row[NVTX_RANGE_DOMAIN].integer,
			.is_start_end = is_start_end,
			.ends_on_other_thread = is_start_end && end_thread && end_thread != thread,
			.time = period_of(row[NVTX_RANGE_START], row[NVTX_RANGE_DURATION]),
		};

		visit(context, &range);
	}
	table_reader_close(&ranges);
}
