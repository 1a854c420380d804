/*
 * The clients that are connected. Calls that return an int fail only if a sink does. `orphans`
 * takes the diagnostics of clients that end before the recording has begun.
 */
#ifndef USERSPACE_RECORD_GPU_ROSTER_H
#define USERSPACE_RECORD_GPU_ROSTER_H

#include "userspace/record/gpu_client.h"

/* All zeroes is empty. */
struct gpu_roster {
	struct gpu_client **clients;
	size_t count;
	size_t next_turn;
};

/* Takes over the client, unless there is no memory and it returns false. */
bool gpu_roster_add(struct gpu_roster *roster, struct gpu_client *client);

/* Polls each until no `budget` is left. They take turns at going first, so that none is starved. */
int gpu_roster_poll(struct gpu_roster *roster, size_t *budget);

/* Ends and removes those that are over, or all. */
int gpu_roster_end_finished(struct gpu_roster *roster, const struct record_sink *orphans);
int gpu_roster_end_all(struct gpu_roster *roster, const struct record_sink *orphans);

void gpu_roster_order(const struct gpu_roster *roster, enum protocol_order order);

bool gpu_roster_any_tail_missing(const struct gpu_roster *roster);
int gpu_roster_report_late_flushes(const struct gpu_roster *roster);

/* Lets the jobs go, and sends nothing. */
void gpu_roster_free(struct gpu_roster *roster);

#endif
