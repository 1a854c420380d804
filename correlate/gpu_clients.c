#include "correlate/gpu_clients.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/gpu_rows.h"
#include "correlate/nvtx_ranges.h"

struct gpu_clients {
	struct store *store;
	struct ids *ids;
	struct key_map connected;
	struct launches launches;
	struct row_sorter ranges;
	int64_t end;
};

static const unsigned char link_clients_sql[] = {
#include "link_clients.sql.inc"
	0
};

static const unsigned char link_cuda_sql[] = {
#include "link_cuda.sql.inc"
	0
};

static const unsigned char link_nvtx_sql[] = {
#include "link_nvtx.sql.inc"
	0
};

struct gpu_clients *gpu_clients_new(struct store *store, struct ids *ids)
{
	struct gpu_clients *const clients = calloc(1, sizeof(*clients));

	if (clients)
		*clients = (struct gpu_clients){
			.store = store,
			.ids = ids,
			.launches = { row_sorter_by(store, LAUNCH_KEYS),
				      row_sorter_by(store, LAUNCH_KEYS) },
			.ranges = row_sorter_by(store, 0),
		};
	return clients;
}

static void free_client(void *value)
{
	struct gpu_client_state *const client = value;

	nvtx_stacks_finish(&client->nvtx, 0);
	gpu_clock_free(&client->clock);
	free(client);
}

void gpu_clients_free(struct gpu_clients *clients)
{
	if (!clients)
		return;
	key_map_clear(&clients->connected, free_client);
	row_sorter_free(&clients->launches.calls);
	row_sorter_free(&clients->launches.effects);
	row_sorter_free(&clients->ranges);
	free(clients);
}

/* Makes one if need be: the record that introduced it may have been in a damaged frame. */
static struct gpu_client_state *find_client(struct gpu_clients *clients, uint64_t number)
{
	struct gpu_client_state *client = key_map_get(&clients->connected, number);

	if (client)
		return client;
	client = key_map_put_new(&clients->connected, number, sizeof(*client));
	if (!client) {
		store_fail(clients->store, -ENOMEM);
		return NULL;
	}
	client->store = clients->store;
	client->ids = clients->ids;
	client->launches = &clients->launches;
	client->number = number;
	client->nvtx = (struct nvtx_stacks){ clients->store, clients->ids, &clients->ranges,
					     .client = number };
	store_run(clients->store, "INSERT OR IGNORE INTO client (id) VALUES (?)",
		  CELLS(INTEGER(number)));
	return client;
}

static void diagnose(struct store *store, const struct gpu_client_state *client, const char *code,
		     uint64_t count, const char *message)
{
	if (count)
		store_run(store, "INSERT INTO client_diagnostic VALUES (?, ?, ?, NULL, NULL, ?, ?)",
			  CELLS(INTEGER(SEVERITY_WARNING), TEXT(code), INTEGER(client->number),
				INTEGER(count), TEXT(message)));
}

/* `missing_tail` says why its last records may be missing, and is NULL if none are. */
static void end_client(struct store *store, struct gpu_client_state *client, int64_t end,
		       const char *missing_tail)
{
	const struct gpu_clock *const clock = &client->clock;

	nvtx_stacks_finish(&client->nvtx, end);
	store_run(store,
		  "UPDATE client SET uses_cuda = ?, bracket_error_ns = ?, end_ns = ? WHERE id = ?",
		  CELLS(INTEGER(client->uses_cuda),
			clock->stretch_count ? INTEGER(clock->widest_bracket) : NO_VALUE,
			INTEGER(end), INTEGER(client->number)));
	if (client->uses_cuda && missing_tail)
		store_run(store, "INSERT INTO client_diagnostic VALUES (?, ?, ?, ?, ?, NULL, ?)",
			  CELLS(INTEGER(SEVERITY_WARNING), TEXT("gpu-tail-missing"),
				INTEGER(client->number), INTEGER(client->flushed),
				INTEGER(MAX(end, client->flushed)), TEXT(missing_tail)));
	diagnose(
		store, client, "gpu-zero-time", client->zero_times,
		"CUPTI records with no times were left out; the work had not finished, or the GPU was out of memory");
	diagnose(store, client, "gpu-reversed-time", client->reversed_times,
		 "CUPTI records that end before they start were left out; use a newer CUPTI");
	diagnose(
		store, client, "gpu-wild-time", client->wild_times,
		"CUPTI records with times far in the future were left out; look for another profiler in the job");
	diagnose(store, client, "gpu-repeated", client->repeats,
		 "CUPTI delivered records twice, and the copies were left out");
	diagnose(store, client, "gpu-clock-step", clock->steps,
		 "CUPTI's clock was stepped, and its times were corrected for that");
	diagnose(
		store, client, "gpu-clock-doubt", clock->doubtful,
		"records close to a step of CUPTI's clock may be off by that step; avoid setting the system clock while recording");
	diagnose(store, client, "nvtx-unpaired", client->nvtx.unpaired,
		 "NVTX ranges were left out because their push or pop is missing");
	free_client(client);
}

static void put_introduction(struct gpu_clients *clients, struct gpu_client_state *client,
			     const struct record *record)
{
	const struct record_gpu_client *const introduction = &record->gpu_client;
	const int64_t time = MAX(store_time(clients->store, introduction->time), 0);

	client->flushed = time;
	store_run(clients->store, "UPDATE client SET pid = ?, comm = ?, time_ns = ? WHERE id = ?",
		  CELLS(NONZERO(introduction->pid), TEXT(introduction->comm), INTEGER(time),
			INTEGER(client->number)));
}

static void put_end(struct gpu_clients *clients, struct gpu_client_state *client,
		    const struct record *record)
{
	static const char unflushed[] =
		"CUPTI had no last flush, so the final GPU records may be missing; let the process exit normally";

	key_map_remove(&clients->connected, client->number);
	end_client(clients->store, client, store_time(clients->store, record->gpu_client_end.time),
		   record->gpu_client_end.complete ? NULL : unflushed);
}

static void put_clock(struct gpu_clients *clients, struct gpu_client_state *client,
		      const struct record *record)
{
	const struct record_gpu_clock *const clock = &record->gpu_clock;
	const struct gpu_clock_reading reading = {
		.before = store_time(clients->store, clock->before),
		.after = store_time(clients->store, clock->after),
		.gpu_time = clock->gpu_time,
		.batch_opened = store_time(clients->store, clock->batch_opened),
	};

	client->uses_cuda = true;
	client->last_reading = reading.after;
	if (gpu_clock_add(&client->clock, &reading))
		store_fail(clients->store, -ENOMEM);
}

static void put_flushed(struct gpu_clients *clients, struct gpu_client_state *client,
			const struct record *record)
{
	client->flushed =
		MAX(client->flushed, store_time(clients->store, record->gpu_flushed.time));
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): offsetof() takes none around a member. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a member's name cannot have any. */
#define CLIENT_OF(member) offsetof(struct record, member.client)

static const size_t client_offsets[RECORD_KIND_LIMIT] = {
	[RECORD_GPU_CLIENT] = CLIENT_OF(gpu_client),
	[RECORD_GPU_CLIENT_END] = CLIENT_OF(gpu_client_end),
	[RECORD_GPU_CLOCK] = CLIENT_OF(gpu_clock),
	[RECORD_GPU_FLUSHED] = CLIENT_OF(gpu_flushed),
	[RECORD_GPU_DEVICE] = CLIENT_OF(gpu_device),
	[RECORD_GPU_CONTEXT] = CLIENT_OF(gpu_context),
	[RECORD_GPU_STREAM] = CLIENT_OF(gpu_stream),
	[RECORD_CUDA_CALL] = CLIENT_OF(cuda_call),
	[RECORD_GPU_OP] = CLIENT_OF(gpu_op),
	[RECORD_GPU_SYNC] = CLIENT_OF(gpu_sync),
	[RECORD_GPU_OVERHEAD] = CLIENT_OF(gpu_overhead),
	[RECORD_GPU_ALLOCATION] = CLIENT_OF(gpu_allocation),
	[RECORD_NVTX_PUSH] = CLIENT_OF(nvtx_push),
	[RECORD_NVTX_POP] = CLIENT_OF(nvtx_pop),
	[RECORD_NVTX_MARK] = CLIENT_OF(nvtx_mark),
	[RECORD_NVTX_START] = CLIENT_OF(nvtx_start),
	[RECORD_NVTX_END] = CLIENT_OF(nvtx_end),
	[RECORD_NVTX_THREAD_NAME] = CLIENT_OF(nvtx_thread_name),
};

void gpu_clients_put(struct gpu_clients *clients, const struct record *record)
{
	const size_t offset = client_offsets[record->kind];
	const void *const number = (const char *)record + offset;
	struct gpu_client_state *const client =
		offset ? find_client(clients, *(const uint64_t *)number) : NULL;

	if (!client)
		return;
	if (record->kind == RECORD_GPU_CLIENT)
		put_introduction(clients, client, record);
	else if (record->kind == RECORD_GPU_CLIENT_END)
		put_end(clients, client, record);
	else if (record->kind == RECORD_GPU_CLOCK)
		put_clock(clients, client, record);
	else if (record->kind == RECORD_GPU_FLUSHED)
		put_flushed(clients, client, record);
	else
		gpu_rows_put(client, record);
}

/* A flight recorder's dump ends before its clients do, and they may have sent all of it. */
static bool cut_off(void *value, void *context)
{
	static const char held_back[] =
		"the trace ends before CUPTI handed over the latest GPU records; if they span over a second, look for a hung kernel or collective, or a stopped process";
	const struct gpu_clients *const clients = context;
	struct gpu_client_state *const client = value;

	end_client(clients->store, client, clients->end,
		   client->flushed > clients->end ? NULL : held_back);
	return false;
}

void gpu_clients_finish(struct gpu_clients *clients, int64_t end)
{
	clients->end = end;
	key_map_filter(&clients->connected, cut_off, clients);
}

void gpu_clients_link(struct gpu_clients *clients)
{
	struct store *const store = clients->store;

	store_script(store, (const char *)link_clients_sql);
	launches_write(store, &clients->launches, clients->end);
	store_script(store, (const char *)link_cuda_sql);
	nvtx_ranges_write(store, &clients->ranges, clients->end);
	store_script(store, (const char *)link_nvtx_sql);
}
