#include "correlate/launches.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/btree_writer.h"
#include "correlate/client_threads.h"
#include "correlate/sorted_table.h"

/* Clock error can put an operation before its launch, so a minute of that is allowed. */
#define EARLY_LIMIT_NS 60000000000
/* Correlation ids wrap, but not within the hour. */
#define REUSE_NS 3600000000000

struct launch {
	int64_t call_id; /* 0 if there has been none */
	int64_t client;
	int64_t correlation;
	int64_t start;
	bool is_runtime;
};

struct device {
	int64_t process_id;
	int64_t gpu_id;
	int64_t matched;
	int64_t unmatched;
	int64_t violations; /* operations that start before their launch */
	int64_t error;
};

struct join {
	struct store *store;
	int64_t end;
	bool keeps_queued_work;
	struct client_threads threads;
	struct btree_writer *call_table;
	struct row_sorter call_index;
	struct row_sorter ops;
	int64_t op_count;
	struct launch launch;
	int64_t client;
	struct key_map devices; /* of `client` */
};

static const char *const staging_sql[EFFECT_KINDS] = {
	[EFFECT_SYNC] = "INSERT INTO client_sync VALUES (?1, ?2, ?3, ?5, ?6, ?7, ?8, ?9)",
	[EFFECT_ALLOCATION] =
		"INSERT INTO client_allocation VALUES (?1, ?2, ?3, ?5, ?6, ?7, ?8, ?9)",
	[EFFECT_TIMELESS] = "INSERT INTO client_timeless VALUES (?1, ?2)",
};

static bool has_id_of(const struct launch *launch, int64_t client, int64_t correlation)
{
	return correlation && launch->correlation == correlation && launch->client == client;
}

/* The later call wins, but a driver call shares the id of the runtime call around it. */
static bool replaces(const struct launch *call, const struct launch *earlier)
{
	if (!has_id_of(earlier, call->client, call->correlation))
		return true;
	if (call->is_runtime == earlier->is_runtime)
		return call->start > earlier->start;
	return call->is_runtime || call->start - earlier->start > REUSE_NS;
}

static void take_call(struct join *join, const uint8_t *packed)
{
	struct cell cells[CALL_COLUMNS];

	(void)packed_row_read(packed, cells, CALL_COLUMNS);

	struct launch call = { .client = cells[KEY_CLIENT].integer,
			       .correlation = cells[KEY_CORRELATION].integer,
			       .start = cells[KEY_START].integer,
			       .is_runtime = cells[CALL_API].integer == CUDA_API_RUNTIME };
	const int64_t end = call.start + cells[CALL_DURATION].integer;

	/* CUPTI's first and last buffers reach beyond the recording. */
	if (end < 0 || call.start > join->end)
		return;

	const int64_t thread_id =
		client_threads_find(&join->threads, call.client, cells[CALL_OWN_TID].integer, end);

	call.call_id = btree_writer_add_numbered(
		join->call_table, CELLS(NO_VALUE, NONZERO(thread_id), cells[KEY_START],
					cells[CALL_DURATION], cells[CALL_NAME], cells[CALL_API],
					NONZERO(call.correlation), cells[CALL_RESULT], NO_VALUE));
	row_sorter_add(&join->call_index, CELLS(NONZERO(thread_id), cells[CALL_API],
						cells[KEY_START], INTEGER(call.call_id)));
	if (replaces(&call, &join->launch))
		join->launch = call;
}

static bool report_device(void *value, void *context)
{
	struct device *const device = value;

	store_run(context, "INSERT INTO device_match VALUES (?, ?, ?, ?, ?, ?)",
		  CELLS(INTEGER(device->process_id), INTEGER(device->gpu_id),
			INTEGER(device->matched), INTEGER(device->unmatched),
			INTEGER(device->violations), INTEGER(device->error)));
	free(device);
	return false;
}

static struct device *find_device(struct join *join, int64_t client, int64_t number)
{
	if (client != join->client)
		key_map_filter(&join->devices, report_device, join->store);
	join->client = client;

	struct device *device = key_map_get(&join->devices, (uint64_t)number);

	if (device)
		return device;
	device = key_map_put_new(&join->devices, (uint64_t)number, sizeof(*device));
	if (!device) {
		store_fail(join->store, -ENOMEM);
		return NULL;
	}
	device->process_id = store_query(join->store, "SELECT process_id FROM client WHERE id = ?",
					 CELLS(INTEGER(client)));
	device->gpu_id = store_query(
		join->store, "SELECT gpu_id FROM client_device WHERE client = ? AND device = ?",
		CELLS(INTEGER(client), INTEGER(number)));
	return device;
}

static void take_op(struct join *join, const struct cell *cells, size_t count,
		    const struct launch *launch)
{
	const int64_t start = cells[KEY_START].integer;

	if (start + cells[OP_DURATION].integer < 0 ||
	    (start > join->end && !(join->keeps_queued_work && launch->call_id)))
		return;

	struct device *const device =
		find_device(join, cells[KEY_CLIENT].integer, cells[OP_DEVICE].integer);

	if (!device)
		return;
	if (launch->call_id) {
		device->matched++;
		device->violations += launch->start > start;
		device->error = MAX(device->error, launch->start - start);
	} else {
		device->unmatched++;
	}

	struct cell row[PACKED_COLUMNS_MAX];
	const struct cell head[] = { INTEGER(device->gpu_id),     INTEGER(start),
				     INTEGER(++join->op_count),   cells[OP_DURATION],
				     INTEGER(device->process_id), NONZERO(launch->call_id) };

	memcpy(row, head, sizeof(head));
	memcpy(row + ARRAY_SIZE(head), cells + OP_DETAILS, (count - OP_DETAILS) * sizeof(*cells));
	row_sorter_add(&join->ops, row, ARRAY_SIZE(head) + count - OP_DETAILS);
}

static void take_effect(struct join *join, const struct sorted_row *effect)
{
	static const struct launch none;
	const struct launch *const launch =
		has_id_of(&join->launch, effect->key[KEY_CLIENT], effect->key[KEY_CORRELATION])
			? &join->launch
			: &none;
	struct cell cells[PACKED_COLUMNS_MAX];
	const size_t count = packed_row_read(effect->packed, cells, ARRAY_SIZE(cells));
	const enum effect_kind kind = (enum effect_kind)cells[EFFECT_KIND].integer;

	cells[KEY_CORRELATION] = NONZERO(launch->call_id);
	if (kind == EFFECT_OP)
		take_op(join, cells, count, launch);
	else
		store_run(join->store, staging_sql[kind], cells,
			  kind == EFFECT_TIMELESS ? KEY_START : count);
}

static bool may_have_caused(const struct sorted_row *call, const struct sorted_row *effect)
{
	struct sorted_row latest = *effect;

	latest.key[KEY_START] += EARLY_LIMIT_NS;
	return sorted_row_compare(call, &latest) <= 0;
}

static void merge(struct join *join, struct launches *launches)
{
	const struct sorted_row *call = row_sorter_next(&launches->calls);
	const struct sorted_row *effect = row_sorter_next(&launches->effects);

	if (call)
		join->call_table = btree_writer_open(join->store, "cuda_call");
	while ((call || effect) && !join->store->error) {
		if (call && (!effect || may_have_caused(call, effect))) {
			take_call(join, call->packed);
			call = row_sorter_next(&launches->calls);
		} else {
			take_effect(join, effect);
			effect = row_sorter_next(&launches->effects);
		}
	}
	btree_writer_close(join->call_table);
	row_sorter_free(&launches->calls);
	row_sorter_free(&launches->effects);
}

void launches_write(struct store *store, struct launches *launches, int64_t end)
{
	struct join join = {
		.store = store,
		.end = end,
		/* A capture range owns the work that it queued, whenever that ran. */
		.keeps_queued_work = store_query(
			store,
			"SELECT value = 'range-ended' FROM property WHERE key = 'stop_reason'",
			NULL, 0),
		.threads.store = store,
		.call_index = row_sorter_by(store, 3),
		.ops = row_sorter_by(store, 2),
	};

	join.call_index.has_two_series = true;
	merge(&join, launches);
	key_map_filter(&join.devices, report_device, store);
	key_map_clear(&join.devices, NULL);
	sorted_table_write(&join.call_index, "cuda_call_by_thread", TIES_KEEP_ALL);
	sorted_table_write(&join.ops, "gpu_op", TIES_KEEP_ALL);
}
