/*
 * One process image that loaded the injection, from its hello to its end. A client holds its
 * records back until it is told to begin. Calls that return an int fail only if a sink does.
 */
#ifndef USERSPACE_RECORD_GPU_CLIENT_H
#define USERSPACE_RECORD_GPU_CLIENT_H

#include "correlate/records.h"
#include "userspace/record/gpu_rendezvous.h"
#include "userspace/record/gpu_trigger.h"

struct gpu_client;

/*
 * Takes over the arrival's memfd. A job that cannot be served still makes a client, one that says
 * why and is over. `trigger` may be NULL. Returns NULL if there is no memory.
 */
struct gpu_client *gpu_client_new(uint64_t number, const struct gpu_arrival *arrival,
				  struct gpu_trigger *trigger);

/* Introduces the client, no earlier than `since`, and sends its backlog and all that follows. */
int gpu_client_begin(struct gpu_client *client, const struct record_sink *sink, uint64_t since);

/* Reads until nothing or no `budget` is left. The budget is in bytes. */
int gpu_client_poll(struct gpu_client *client, size_t *budget);

/* A poll in two halves: the second reads no further than the job had written at the first. */
int gpu_client_start_pass(struct gpu_client *client);
int gpu_client_read_pass(struct gpu_client *client, size_t *budget);

/* Shows the trigger what has not been read yet. */
void gpu_client_seek_trigger(struct gpu_client *client);

/* Whether there will never be more to read. */
bool gpu_client_is_over(const struct gpu_client *client);

/* Whether CUPTI still held records at the last poll. */
bool gpu_client_tail_missing(const struct gpu_client *client);

/* Sends a diagnostic if that is so and the process is still there. */
int gpu_client_report_late_flush(const struct gpu_client *client);

void gpu_client_order(struct gpu_client *client, enum protocol_order order);

/* Sends the last records. A client that never began leaves only its diagnostics, in `orphans`. */
int gpu_client_end(struct gpu_client *client, const struct record_sink *orphans);

/* Lets the job go. Accepts NULL. */
void gpu_client_free(struct gpu_client *client);

#endif
