#include "correlate/gpu_rows.h"

#include "correlate/hash.h"

/* Clock error puts a record a little after its own delivery; more than this is garbage. */
#define FUTURE_LIMIT_NS 60000000000

#define KNOWN_ID(id) ((id) == GPU_NO_ID ? NO_VALUE : INTEGER(id))

static bool map_interval(struct gpu_client_state *client, enum gpu_clock_side side, uint64_t start,
			 uint64_t end, struct interval *mapped)
{
	const bool has_clock = client->clock.stretch_count;

	client->uses_cuda = true;
	*mapped = (struct interval){ store_time(client->store, start),
				     store_time(client->store, end) };
	if (!start || !end)
		client->zero_times++;
	else if (has_clock ? !gpu_clock_map(&client->clock, side, start, end, mapped)
			   : mapped->end < mapped->start)
		client->reversed_times++;
	else if (has_clock && mapped->end > client->last_reading + FUTURE_LIMIT_NS)
		client->wild_times++;
	else
		return true;
	return false;
}

/* Only CUPTI repeats itself. An import has no clock, and its coarse times may rightly coincide. */
static bool is_repeat(struct gpu_client_state *client, const uint64_t *fields, size_t size)
{
	const uint64_t hash = hash_bytes(fields, size);
	uint64_t *const slot = &client->recent[hash % RECENT_RECORDS];
	const bool repeated = client->clock.stretch_count && *slot == hash;

	*slot = hash;
	client->repeats += repeated;
	return repeated;
}

static bool was_noted(struct gpu_client_state *client, const uint64_t *fields, size_t size)
{
	const uint64_t hash = hash_bytes(fields, size);
	uint64_t *const slot = &client->noted[hash % RECENT_USES];
	const bool noted = hash && *slot == hash;

	*slot = hash;
	return noted;
}

static void note_tid(struct gpu_client_state *client, uint64_t own_tid)
{
	if (!was_noted(client, &own_tid, sizeof(own_tid)))
		store_run(client->store, "INSERT OR IGNORE INTO used_tid VALUES (?, ?)",
			  CELLS(INTEGER(client->number), INTEGER(own_tid)));
}

static void note_context(struct gpu_client_state *client, const struct record_gpu_op *op)
{
	const uint64_t pair[] = { op->context, op->device };

	if (!was_noted(client, pair, sizeof(pair)))
		store_run(
			client->store, "INSERT OR IGNORE INTO used_context VALUES (?, ?, ?)",
			CELLS(INTEGER(client->number), INTEGER(op->context), INTEGER(op->device)));
}

static void put_device(struct gpu_client_state *client, const struct record *record)
{
	const struct record_gpu_device *const device = &record->gpu_device;

	store_run(client->store, "REPLACE INTO client_device VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)",
		  CELLS(INTEGER(client->number), INTEGER(device->device), TEXT(device->uuid),
			TEXT(device->name), NONZERO(device->memory),
			NONZERO(device->multiprocessors), NONZERO(device->compute_major),
			device->compute_major ? INTEGER(device->compute_minor) : NO_VALUE));
}

static void put_context(struct gpu_client_state *client, const struct record *record)
{
	store_run(client->store, "REPLACE INTO client_context VALUES (?, ?, ?)",
		  CELLS(INTEGER(client->number), INTEGER(record->gpu_context.context),
			INTEGER(record->gpu_context.device)));
}

static void put_stream(struct gpu_client_state *client, const struct record *record)
{
	const struct record_gpu_stream *const stream = &record->gpu_stream;

	store_run(client->store, "REPLACE INTO client_stream VALUES (?, ?, ?, ?, ?)",
		  CELLS(INTEGER(client->number), INTEGER(stream->context), INTEGER(stream->stream),
			INTEGER(stream->priority), TEXT(stream->kind)));
}

static void put_call(struct gpu_client_state *client, const struct record *record)
{
	const struct record_cuda_call *const call = &record->cuda_call;
	const uint64_t identity[] = { call->start, call->end, call->own_tid, call->correlation,
				      call->api };
	struct interval time;

	if (!map_interval(client, GPU_CLOCK_HOST, call->start, call->end, &time) ||
	    is_repeat(client, identity, sizeof(identity)))
		return;

	const int64_t name_id = ids_string(client->ids, call->name);

	note_tid(client, call->own_tid);
	row_sorter_add(&client->launches->calls,
		       CELLS(INTEGER(client->number), INTEGER(call->correlation),
			     INTEGER(time.start), INTEGER(time.end - time.start),
			     INTEGER(call->own_tid), NONZERO(name_id), INTEGER(call->api),
			     INTEGER(call->result)));
}

static int64_t shape_of(const struct gpu_client_state *client, const struct record_gpu_op *op)
{
	const uint64_t shape[] = { op->grid[0],   op->grid[1],       op->grid[2],
				   op->block[0],  op->block[1],      op->block[2],
				   op->registers, op->static_shared, op->dynamic_shared };
	const int64_t id =
		op->grid[0] ? ids_row(client->ids, ROW_SHAPE, hash_bytes(shape, sizeof(shape)) | 1)
			    : 0;

	if (id && ids_row_was_new(client->ids))
		store_run(client->store, "REPLACE INTO shape VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			  CELLS(INTEGER(id), INTEGER(shape[0]), INTEGER(shape[1]),
				INTEGER(shape[2]), INTEGER(shape[3]), INTEGER(shape[4]),
				INTEGER(shape[5]), INTEGER(shape[6]), INTEGER(shape[7]),
				INTEGER(shape[8])));
	return id;
}

static void put_op(struct gpu_client_state *client, const struct record *record)
{
	const struct record_gpu_op *const op = &record->gpu_op;
	const uint64_t identity[] = { op->start,  op->end,         op->device,
				      op->stream, op->correlation, op->graph_node };
	struct interval time;

	if (!op->end)
		row_sorter_add(&client->launches->effects,
			       CELLS(INTEGER(client->number), INTEGER(op->correlation),
				     INTEGER(STORE_TIME_MAX), INTEGER(EFFECT_TIMELESS)));
	if (!map_interval(client, GPU_CLOCK_DEVICE, op->start, op->end, &time) ||
	    is_repeat(client, identity, sizeof(identity)))
		return;

	const bool has_size = op->kind == GPU_OP_MEMCPY || op->kind == GPU_OP_MEMSET;
	const int64_t name_id = ids_demangled(client->ids, op->name);
	const int64_t symbol_id = op->kind == GPU_OP_KERNEL ? ids_string(client->ids, op->name) : 0;
	const int64_t shape_id = shape_of(client, op);

	note_context(client, op);
	row_sorter_add(&client->launches->effects,
		       CELLS(INTEGER(client->number), INTEGER(op->correlation), INTEGER(time.start),
			     INTEGER(EFFECT_OP), INTEGER(time.end - time.start),
			     INTEGER(op->device), INTEGER(op->context), INTEGER(op->stream),
			     INTEGER(op->kind), NONZERO(name_id), NONZERO(symbol_id),
			     has_size ? INTEGER(op->bytes) : NO_VALUE, NONZERO(op->source_memory),
			     NONZERO(op->destination_memory), NONZERO(op->graph),
			     NONZERO(op->graph_node), NONZERO(shape_id)));
}

static void put_sync(struct gpu_client_state *client, const struct record *record)
{
	const struct record_gpu_sync *const sync = &record->gpu_sync;
	struct interval time;

	if (map_interval(client, GPU_CLOCK_HOST, sync->start, sync->end, &time))
		row_sorter_add(&client->launches->effects,
			       CELLS(INTEGER(client->number), INTEGER(sync->correlation),
				     INTEGER(time.start), INTEGER(EFFECT_SYNC), INTEGER(time.end),
				     INTEGER(sync->context), KNOWN_ID(sync->stream),
				     KNOWN_ID(sync->event), INTEGER(sync->kind)));
}

static void put_overhead(struct gpu_client_state *client, const struct record *record)
{
	const struct record_gpu_overhead *const overhead = &record->gpu_overhead;
	const int64_t name_id = ids_string(client->ids, overhead->name);
	struct interval time;

	if (map_interval(client, GPU_CLOCK_HOST, overhead->start, overhead->end, &time))
		store_run(client->store, "INSERT INTO client_overhead VALUES (?, ?, ?, ?, ?)",
			  CELLS(INTEGER(client->number), NONZERO(overhead->own_tid),
				INTEGER(time.start), INTEGER(time.end), NONZERO(name_id)));
}

static void put_allocation(struct gpu_client_state *client, const struct record *record)
{
	const struct record_gpu_allocation *const change = &record->gpu_allocation;
	struct interval time;

	if (map_interval(client, GPU_CLOCK_HOST, change->time, change->time, &time))
		row_sorter_add(&client->launches->effects,
			       CELLS(INTEGER(client->number), INTEGER(change->correlation),
				     INTEGER(time.start), INTEGER(EFFECT_ALLOCATION),
				     KNOWN_ID(change->device), INTEGER(change->is_release),
				     NONZERO(change->memory), INTEGER(change->address),
				     INTEGER(change->bytes)));
}

static void put_push(struct gpu_client_state *client, const struct record *record)
{
	note_tid(client, record->nvtx_push.own_tid);
	nvtx_stacks_push(&client->nvtx, &record->nvtx_push);
}

static void put_pop(struct gpu_client_state *client, const struct record *record)
{
	nvtx_stacks_pop(&client->nvtx, &record->nvtx_pop);
}

static void put_mark(struct gpu_client_state *client, const struct record *record)
{
	const struct record_nvtx_mark *const mark = &record->nvtx_mark;
	const int64_t name_id = ids_string(client->ids, mark->name);
	const int64_t domain_id = ids_string(client->ids, mark->domain);

	store_run(client->store, "INSERT INTO client_mark VALUES (?, ?, ?, ?, ?)",
		  CELLS(INTEGER(client->number), INTEGER(mark->own_tid),
			INTEGER(store_time(client->store, mark->time)), NONZERO(name_id),
			NONZERO(domain_id)));
}

static void put_start(struct gpu_client_state *client, const struct record *record)
{
	const struct record_nvtx_start *const start = &record->nvtx_start;
	const int64_t name_id = ids_string(client->ids, start->name);
	const int64_t domain_id = ids_string(client->ids, start->domain);

	store_run(client->store, "INSERT INTO client_range_start VALUES (?, ?, ?, ?, ?, ?)",
		  CELLS(INTEGER(client->number), INTEGER(start->range), INTEGER(start->own_tid),
			INTEGER(store_time(client->store, start->time)), NONZERO(name_id),
			NONZERO(domain_id)));
}

static void put_end(struct gpu_client_state *client, const struct record *record)
{
	const struct record_nvtx_end *const end = &record->nvtx_end;

	store_run(client->store, "INSERT OR IGNORE INTO client_range_end VALUES (?, ?, ?, ?)",
		  CELLS(INTEGER(client->number), INTEGER(end->range), INTEGER(end->own_tid),
			INTEGER(store_time(client->store, end->time))));
}

static void put_thread_name(struct gpu_client_state *client, const struct record *record)
{
	store_run(client->store, "REPLACE INTO client_thread_name VALUES (?, ?, ?)",
		  CELLS(INTEGER(client->number), INTEGER(record->nvtx_thread_name.own_tid),
			TEXT(record->nvtx_thread_name.name)));
}

static void (*const handlers[RECORD_KIND_LIMIT])(struct gpu_client_state *client,
						 const struct record *record) = {
	[RECORD_GPU_DEVICE] = put_device,
	[RECORD_GPU_CONTEXT] = put_context,
	[RECORD_GPU_STREAM] = put_stream,
	[RECORD_CUDA_CALL] = put_call,
	[RECORD_GPU_OP] = put_op,
	[RECORD_GPU_SYNC] = put_sync,
	[RECORD_GPU_OVERHEAD] = put_overhead,
	[RECORD_GPU_ALLOCATION] = put_allocation,
	[RECORD_NVTX_PUSH] = put_push,
	[RECORD_NVTX_POP] = put_pop,
	[RECORD_NVTX_MARK] = put_mark,
	[RECORD_NVTX_START] = put_start,
	[RECORD_NVTX_END] = put_end,
	[RECORD_NVTX_THREAD_NAME] = put_thread_name,
};

void gpu_rows_put(struct gpu_client_state *client, const struct record *record)
{
	if (handlers[record->kind])
		handlers[record->kind](client, record);
}
