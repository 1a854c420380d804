#include "correlate/gpu_clients.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/gpu_clock.h"
#include "correlate/nvtx_stacks.h"

/* Clock error puts a record a little after its own delivery; more than this is garbage. */
#define FUTURE_LIMIT_NS 60000000000

struct client {
	uint64_t number;
	struct gpu_clock clock;
	struct nvtx_stacks nvtx;
	int64_t last_reading;
	int64_t flushed;
	bool uses_cuda;
	uint64_t bad_times;
};

struct gpu_clients {
	struct store *store;
	struct ids *ids;
	struct key_map connected;
	int64_t end;
};

struct gpu_clients *gpu_clients_new(struct store *store, struct ids *ids)
{
	struct gpu_clients *const clients = calloc(1, sizeof(*clients));

	if (clients)
		*clients = (struct gpu_clients){ .store = store, .ids = ids };
	return clients;
}

static void free_client(void *value)
{
	struct client *const client = value;

	nvtx_stacks_finish(&client->nvtx, 0);
	gpu_clock_free(&client->clock);
	free(client);
}

void gpu_clients_free(struct gpu_clients *clients)
{
	if (clients)
		key_map_clear(&clients->connected, free_client);
	free(clients);
}

/* Makes one if need be: the record that introduced it may have been in a damaged frame. */
static struct client *find_client(struct gpu_clients *clients, uint64_t number)
{
	struct client *client = key_map_get(&clients->connected, number);

	if (client)
		return client;
	client = key_map_put_new(&clients->connected, number, sizeof(*client));
	if (!client) {
		store_fail(clients->store, -ENOMEM);
		return NULL;
	}
	client->number = number;
	client->nvtx = (struct nvtx_stacks){ clients->store, clients->ids, .client = number };
	store_run(clients->store, "INSERT OR IGNORE INTO client (id) VALUES (?)",
		  CELLS(INTEGER(number)));
	return client;
}

static void diagnose(struct store *store, const struct client *client, const char *code,
		     uint64_t count, const char *message)
{
	if (count)
		store_run(store, "INSERT INTO client_diagnostic VALUES (?, ?, ?, NULL, NULL, ?, ?)",
			  CELLS(INTEGER(SEVERITY_WARNING), TEXT(code), INTEGER(client->number),
				INTEGER(count), TEXT(message)));
}

static void end_client(struct store *store, struct client *client, int64_t end, bool complete)
{
	const struct gpu_clock *const clock = &client->clock;

	nvtx_stacks_finish(&client->nvtx, end);
	store_run(store, "UPDATE client SET uses_cuda = ?, bracket_error_ns = ? WHERE id = ?",
		  CELLS(INTEGER(client->uses_cuda),
			clock->stretch_count ? INTEGER(clock->widest_bracket) : NO_VALUE,
			INTEGER(client->number)));
	if (client->uses_cuda && !complete)
		store_run(
			store, "INSERT INTO client_diagnostic VALUES (?, ?, ?, ?, ?, NULL, ?)",
			CELLS(INTEGER(SEVERITY_WARNING), TEXT("gpu-tail-missing"),
			      INTEGER(client->number), INTEGER(client->flushed),
			      INTEGER(MAX(end, client->flushed)),
			      TEXT("CUPTI had no last flush, so the final GPU records may be missing; let the process exit normally")));
	diagnose(
		store, client, "gpu-bad-time", client->bad_times,
		"CUPTI records with no usable times were left out; the work had not finished, or the GPU was out of memory");
	diagnose(store, client, "gpu-clock-step", clock->steps,
		 "CUPTI's clock was stepped, and its times were corrected for that");
	diagnose(
		store, client, "gpu-clock-doubt", clock->doubtful,
		"records close to a step of CUPTI's clock may be off by that step; avoid setting the system clock while recording");
	diagnose(store, client, "nvtx-unpaired", client->nvtx.unpaired,
		 "NVTX ranges were left out because their push or pop is missing");
	free_client(client);
}

static bool map_interval(const struct store *store, struct client *client, enum gpu_clock_side side,
			 uint64_t start, uint64_t end, struct interval *mapped)
{
	bool usable = start && end;

	client->uses_cuda = true;
	if (usable && client->clock.stretch_count) {
		usable = gpu_clock_map(&client->clock, side, start, end, mapped) &&
			 mapped->end <= client->last_reading + FUTURE_LIMIT_NS;
	} else if (usable) {
		*mapped = (struct interval){ store_time(store, start), store_time(store, end) };
		usable = mapped->start <= mapped->end;
	}
	client->bad_times += !usable;
	return usable;
}

static void put_introduction(struct gpu_clients *clients, struct client *client,
			     const struct record *record)
{
	const struct record_gpu_client *const introduction = &record->gpu_client;
	const int64_t time = MAX(store_time(clients->store, introduction->time), 0);

	client->flushed = time;
	store_run(clients->store, "UPDATE client SET pid = ?, comm = ?, time_ns = ? WHERE id = ?",
		  CELLS(NONZERO(introduction->pid), TEXT(introduction->comm), INTEGER(time),
			INTEGER(client->number)));
}

static void put_end(struct gpu_clients *clients, struct client *client, const struct record *record)
{
	key_map_remove(&clients->connected, client->number);
	end_client(clients->store, client, store_time(clients->store, record->gpu_client_end.time),
		   record->gpu_client_end.complete);
}

static void put_clock(struct gpu_clients *clients, struct client *client,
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

static void put_flushed(struct gpu_clients *clients, struct client *client,
			const struct record *record)
{
	client->flushed =
		MAX(client->flushed, store_time(clients->store, record->gpu_flushed.time));
}

static void put_device(struct gpu_clients *clients, struct client *client,
		       const struct record *record)
{
	const struct record_gpu_device *const device = &record->gpu_device;

	store_run(clients->store, "INSERT OR REPLACE INTO client_device VALUES (?, ?, ?, ?, NULL)",
		  CELLS(INTEGER(client->number), INTEGER(device->device), TEXT(device->uuid),
			TEXT(device->name)));
}

static void put_call(struct gpu_clients *clients, struct client *client,
		     const struct record *record)
{
	const struct record_cuda_call *const call = &record->cuda_call;
	struct interval time;

	if (!map_interval(clients->store, client, GPU_CLOCK_HOST, call->start, call->end, &time))
		return;

	const int64_t name_id = ids_string(clients->ids, call->name);

	store_run(clients->store, "INSERT INTO client_call VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
		  CELLS(INTEGER(client->number), INTEGER(call->own_tid), INTEGER(time.start),
			INTEGER(time.end), NONZERO(name_id), INTEGER(call->api),
			NONZERO(call->correlation), INTEGER(call->result)));
}

static void put_op(struct gpu_clients *clients, struct client *client, const struct record *record)
{
	const struct record_gpu_op *const op = &record->gpu_op;
	struct interval time;

	if (!map_interval(clients->store, client, GPU_CLOCK_DEVICE, op->start, op->end, &time))
		return;

	const bool is_kernel = op->kind == GPU_OP_KERNEL;
	const bool has_size = op->kind == GPU_OP_MEMCPY || op->kind == GPU_OP_MEMSET;
	const int64_t name_id = ids_demangled(clients->ids, op->name);
	const int64_t symbol_id = is_kernel ? ids_string(clients->ids, op->name) : 0;

	store_run(clients->store, "INSERT INTO client_op VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		  CELLS(INTEGER(client->number), INTEGER(op->device), INTEGER(op->context),
			INTEGER(op->stream), INTEGER(op->kind), NONZERO(name_id),
			NONZERO(symbol_id), INTEGER(time.start), INTEGER(time.end),
			has_size ? INTEGER(op->bytes) : NO_VALUE, NONZERO(op->correlation)));
}

static void put_push(struct gpu_clients *clients, struct client *client,
		     const struct record *record)
{
	(void)clients;
	nvtx_stacks_push(&client->nvtx, &record->nvtx_push);
}

static void put_pop(struct gpu_clients *clients, struct client *client, const struct record *record)
{
	(void)clients;
	nvtx_stacks_pop(&client->nvtx, &record->nvtx_pop);
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): offsetof() takes none around a member. */
#define CLIENT_OF(member) offsetof(struct record, member.client)

static const struct {
	size_t client_offset;
	void (*put)(struct gpu_clients *clients, struct client *client,
		    const struct record *record);
} handlers[RECORD_KIND_LIMIT] = {
	[RECORD_GPU_CLIENT] = { CLIENT_OF(gpu_client), put_introduction },
	[RECORD_GPU_CLIENT_END] = { CLIENT_OF(gpu_client_end), put_end },
	[RECORD_GPU_CLOCK] = { CLIENT_OF(gpu_clock), put_clock },
	[RECORD_GPU_FLUSHED] = { CLIENT_OF(gpu_flushed), put_flushed },
	[RECORD_GPU_DEVICE] = { CLIENT_OF(gpu_device), put_device },
	[RECORD_CUDA_CALL] = { CLIENT_OF(cuda_call), put_call },
	[RECORD_GPU_OP] = { CLIENT_OF(gpu_op), put_op },
	[RECORD_NVTX_PUSH] = { CLIENT_OF(nvtx_push), put_push },
	[RECORD_NVTX_POP] = { CLIENT_OF(nvtx_pop), put_pop },
};

void gpu_clients_put(struct gpu_clients *clients, const struct record *record)
{
	if (!handlers[record->kind].put)
		return;

	const void *const number = (const char *)record + handlers[record->kind].client_offset;
	struct client *const client = find_client(clients, *(const uint64_t *)number);

	if (client)
		handlers[record->kind].put(clients, client, record);
}

static bool cut_off(void *client, void *context)
{
	const struct gpu_clients *const clients = context;

	end_client(clients->store, client, clients->end, false);
	return false;
}

void gpu_clients_finish(struct gpu_clients *clients, int64_t end)
{
	clients->end = end;
	key_map_filter(&clients->connected, cut_off, clients);
}
