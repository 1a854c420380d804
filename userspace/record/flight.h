/*
 * The flight recorder: keeps the last stretch of a recording on disk, and dumps it when asked to or
 * when a trigger fires.
 *
 * Call order: open; put records in the sink and poll often; finish; close. Errors are negative
 * errno.
 */
#ifndef USERSPACE_RECORD_FLIGHT_H
#define USERSPACE_RECORD_FLIGHT_H

#include "userspace/record/flight_setup.h"

struct flight;

int flight_open(const struct flight_setup *setup, struct flight **flight);

struct record_sink flight_sink(struct flight *flight);

/* The file being written, and the size of all of them. */
int flight_fd(const struct flight *flight);
uint64_t flight_size(const struct flight *flight);

/* Dumps the window that ends within the next half second. */
void flight_request_dump(struct flight *flight);

int flight_poll(struct flight *flight);

/*
 * After the last flush: waits for the dumps. Once `may_wait` says no, they are left as spools. One
 * that is stuck is given up then, or after GTRACE_TIMEOUT, with those behind it.
 */
void flight_finish(struct flight *flight, bool (*may_wait)(void *context), void *context);

/* Accepts NULL. */
void flight_close(struct flight *flight);

#endif
