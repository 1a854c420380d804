#include "userspace/record/gpu_client.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/record/clock.h"
#include "userspace/record/gpu_backlog.h"
#include "userspace/record/gpu_diagnostics.h"
#include "userspace/record/gpu_translate.h"

#define LOSS_PERIOD_NS (250 * NS_PER_MS)
/* No job loses this many events, and sums of counts below it cannot overflow. */
#define LOSS_LIMIT (1ULL << 48)

static const enum gpu_problem loss_problems[GPU_LOSS_KINDS] = {
	[GPU_LOSS_CUPTI] = GPU_CUPTI_LOST,
	[GPU_LOSS_TORN] = GPU_CUPTI_TORN,
	[GPU_LOSS_CUDA] = GPU_CUDA_LOST,
	[GPU_LOSS_NVTX] = GPU_NVTX_LOST,
};

struct gpu_client {
	uint64_t number;
	pid_t pid;
	struct protocol_hello hello;
	struct gpu_memory *memory;   /* NULL once the job has been let go */
	struct gpu_backlog *backlog; /* NULL once begun */
	struct record_sink sink;
	struct gpu_trigger *trigger;
	bool abandoned;    /* the job was gone when the pass began */
	bool tail_missing; /* CUPTI still held records when the rings were last read */
	bool drained;      /* the job is gone, and all that it wrote has been read */
	uint64_t losses[GPU_LOSS_KINDS];
	uint64_t losses_time;
};

static int report(const struct gpu_client *client, enum gpu_problem problem, const char *detail)
{
	const uint64_t now = clock_now();

	return gpu_diagnostics_put(&client->sink, (struct gpu_diagnostic){
							  .problem = problem,
							  .detail = detail,
							  .client = client->number,
							  .start = now,
							  .end = now,
						  });
}

static int attach(struct gpu_client *client, const struct gpu_arrival *arrival)
{
	int err = arrival->memfd;

	if (arrival->hello.version != PROTOCOL_VERSION) {
		if (arrival->memfd >= 0)
			gpu_memory_refuse(arrival->memfd);
		return report(client, GPU_PROTOCOL_MISMATCH, NULL);
	}
	client->hello = arrival->hello;
	if (arrival->memfd >= 0)
		err = gpu_memory_open(arrival->memfd, &client->memory);
	else if (arrival->hello.error)
		err = -(int)(arrival->hello.error & INT16_MAX);
	if (client->memory && arrival->dormant)
		gpu_memory_welcome(client->memory, arrival->options);
	return client->memory ? 0 : report(client, GPU_CLIENT_FAILED, strerror(-err));
}

struct gpu_client *gpu_client_new(uint64_t number, const struct gpu_arrival *arrival,
				  struct gpu_trigger *trigger)
{
	struct gpu_client *const client = calloc(1, sizeof(*client));

	if (client)
		client->backlog = gpu_backlog_new();
	if (!client || !client->backlog) {
		if (arrival->memfd >= 0)
			gpu_memory_refuse(arrival->memfd);
		free(client);
		return NULL;
	}
	client->number = number;
	client->pid = arrival->pid;
	client->trigger = trigger;
	client->sink = gpu_backlog_sink(client->backlog);
	client->hello.time = client->losses_time = clock_now();
	if (attach(client, arrival)) {
		gpu_client_free(client);
		return NULL;
	}
	client->hello.time = MIN(client->hello.time, client->losses_time);
	return client;
}

int gpu_client_begin(struct gpu_client *client, const struct record_sink *sink, uint64_t since)
{
	const struct record introduction = {
		.kind = RECORD_GPU_CLIENT,
		.gpu_client = {
			.time = MAX(client->hello.time, since),
			.client = client->number,
			.pid = (uint64_t)client->pid,
			.comm = *client->hello.comm ? client->hello.comm : NULL,
		},
	};
	int err = record_put(sink, &introduction);

	if (!err)
		err = gpu_backlog_replay(client->backlog, sink);
	gpu_backlog_free(client->backlog);
	client->backlog = NULL;
	client->sink = *sink;
	client->losses_time = introduction.gpu_client.time;
	return err;
}

static int give_up(struct gpu_client *client)
{
	gpu_memory_close(client->memory);
	client->memory = NULL;
	return report(client, GPU_RING_CORRUPT, NULL);
}

static int report_losses(struct gpu_client *client, uint64_t now)
{
	int err = 0;

	for (enum gpu_loss kind = 0; !err && kind < GPU_LOSS_KINDS; kind++) {
		const uint64_t total = gpu_memory_losses(client->memory, kind);
		const struct gpu_diagnostic loss = {
			.problem = loss_problems[kind],
			.client = client->number,
			.start = client->losses_time,
			.end = now,
			.count = total - client->losses[kind],
		};

		if (total < client->losses[kind] || total > LOSS_LIMIT)
			return give_up(client);
		client->losses[kind] = total;
		if (loss.count && !client->backlog)
			err = gpu_diagnostics_put(&client->sink, loss);
	}
	client->losses_time = now;
	return err;
}

int gpu_client_start_pass(struct gpu_client *client)
{
	if (gpu_client_is_over(client))
		return 0;
	/* Both before the pass, which then holds all that the job wrote up to that point. */
	client->abandoned = gpu_memory_abandoned(client->memory);
	client->tail_missing = gpu_memory_cupti_holds_records(client->memory);
	return gpu_memory_start_pass(client->memory) ? give_up(client) : 0;
}

int gpu_client_read_pass(struct gpu_client *client, size_t *budget)
{
	const uint64_t now = clock_now();
	struct gpu_message message;

	if (gpu_client_is_over(client))
		return 0;
	while (*budget) {
		const int size = gpu_memory_read(client->memory, &message);
		int err;

		if (size == 0) {
			client->drained = client->abandoned;
			break;
		}
		/* The margin is for clocks that differ a little between CPUs. */
		if (size < 0 || !gpu_translate_is_plausible(&message, now + NS_PER_S))
			return give_up(client);
		if (client->trigger)
			gpu_trigger_seek_end(client->trigger, client->number, &message);
		err = gpu_translate(&message, client->number, &client->sink);
		if (err)
			return err;
		*budget -= MIN(*budget, (size_t)size);
	}
	/* Before the beginning they are only noted, and not charged to the recording. */
	if (client->backlog || now - client->losses_time >= LOSS_PERIOD_NS)
		return report_losses(client, now);
	return 0;
}

int gpu_client_poll(struct gpu_client *client, size_t *budget)
{
	const int err = gpu_client_start_pass(client);

	return err ? err : gpu_client_read_pass(client, budget);
}

static void show_to_trigger(void *context, const struct gpu_message *message)
{
	const struct gpu_client *const client = context;

	gpu_trigger_seek_start(client->trigger, client->number, message);
}

void gpu_client_seek_trigger(struct gpu_client *client)
{
	if (client->memory)
		gpu_memory_peek(client->memory, show_to_trigger, client);
}

bool gpu_client_is_over(const struct gpu_client *client)
{
	return !client->memory || client->drained;
}

bool gpu_client_tail_missing(const struct gpu_client *client)
{
	return client->tail_missing;
}

int gpu_client_report_late_flush(const struct gpu_client *client)
{
	const bool is_late = client->tail_missing && client->memory && !client->abandoned;

	return is_late ? report(client, GPU_FLUSH_LATE, NULL) : 0;
}

void gpu_client_order(struct gpu_client *client, enum protocol_order order)
{
	if (client->memory)
		gpu_memory_order(client->memory, order);
}

int gpu_client_end(struct gpu_client *client, const struct record_sink *orphans)
{
	const struct record end = {
		.kind = RECORD_GPU_CLIENT_END,
		.gpu_client_end = {
			.time = clock_now(),
			.client = client->number,
			.complete = !client->tail_missing,
		},
	};
	int err = 0;

	if (client->backlog)
		return gpu_backlog_replay_diagnostics(client->backlog, orphans);
	if (client->memory)
		err = report_losses(client, end.gpu_client_end.time);
	return err ? err : record_put(&client->sink, &end);
}

void gpu_client_free(struct gpu_client *client)
{
	if (!client)
		return;
	gpu_memory_close(client->memory);
	gpu_backlog_free(client->backlog);
	free(client);
}
