#include "userspace/record/gpu_roster.h"

#include <stdlib.h>

bool gpu_roster_add(struct gpu_roster *roster, struct gpu_client *client)
{
	struct gpu_client **const clients =
		reallocarray(roster->clients, roster->count + 1, sizeof(struct gpu_client *));

	if (!clients)
		return false;
	clients[roster->count++] = client;
	roster->clients = clients;
	return true;
}

int gpu_roster_poll(struct gpu_roster *roster, size_t *budget)
{
	int err = 0;

	for (size_t turns = roster->count; !err && turns && *budget; turns--) {
		roster->next_turn %= roster->count;
		err = gpu_client_poll(roster->clients[roster->next_turn++], budget);
	}
	return err;
}

static int end_client(struct gpu_roster *roster, size_t index, const struct record_sink *orphans)
{
	struct gpu_client *const client = roster->clients[index];
	const int err = gpu_client_end(client, orphans);

	gpu_client_free(client);
	roster->clients[index] = roster->clients[--roster->count];
	return err;
}

int gpu_roster_end_finished(struct gpu_roster *roster, const struct record_sink *orphans)
{
	int err = 0;

	for (size_t i = roster->count; !err && i > 0; i--)
		if (gpu_client_is_over(roster->clients[i - 1]))
			err = end_client(roster, i - 1, orphans);
	return err;
}

int gpu_roster_end_all(struct gpu_roster *roster, const struct record_sink *orphans)
{
	int err = 0;

	while (!err && roster->count)
		err = end_client(roster, roster->count - 1, orphans);
	return err;
}

void gpu_roster_order(const struct gpu_roster *roster, enum protocol_order order)
{
	for (size_t i = 0; i < roster->count; i++)
		gpu_client_order(roster->clients[i], order);
}

bool gpu_roster_any_tail_missing(const struct gpu_roster *roster)
{
	for (size_t i = 0; i < roster->count; i++)
		if (gpu_client_tail_missing(roster->clients[i]))
			return true;
	return false;
}

int gpu_roster_report_late_flushes(const struct gpu_roster *roster)
{
	int err = 0;

	for (size_t i = 0; !err && i < roster->count; i++)
		err = gpu_client_report_late_flush(roster->clients[i]);
	return err;
}

void gpu_roster_free(struct gpu_roster *roster)
{
	for (size_t i = 0; i < roster->count; i++)
		gpu_client_free(roster->clients[i]);
	free(roster->clients);
	*roster = (struct gpu_roster){ 0 };
}
