/*
 * A recording's way to the disk: its spool, plain or a flight recorder's, the limits on that, and
 * the conversion at the end.
 *
 * Call order: open; put records in the sink and poll often; stop; publish or discard; close. Errors
 * are negative errno. Open prints one line about its own.
 */
#ifndef USERSPACE_RECORD_SPOOLER_H
#define USERSPACE_RECORD_SPOOLER_H

#include "userspace/record/capture.h"
#include "userspace/record/flight.h"

#define SPOOLER_DEFAULT_MIN_FREE UINT64_MAX

struct spooler_options {
	uint64_t max_size; /* 0 is no limit */
	uint64_t min_free;
	struct flight_options flight;
};

struct spooler_setup {
	const char *output; /* as -o gives it */
	const struct spooler_options *options;
	const struct caller *caller;
	struct capture *capture;
	const struct capture_options *capture_options;
};

/* Start from SPOOLER_CLOSED. */
struct spooler {
	struct record_sink sink;
	enum stop_reason limit_reached; /* or 0 */

	const struct spooler_options *options;
	struct destination destination;
	struct spool_writer *writer;
	struct flight *flight; /* NULL for a plain recording */
	uint64_t reserve;
	uint64_t flushed_at;
	uint64_t size;
	uint64_t largest_growth; /* from one flush to the next */
	char early_stop[192];    /* why, if a limit was reached */
};

#define SPOOLER_CLOSED ((struct spooler){ .destination.spool.fd = -1 })

int spooler_open(struct spooler *spooler, const struct spooler_setup *setup);

/* The file that records go to now. */
int spooler_fd(const struct spooler *spooler);

int spooler_flush(struct spooler *spooler);
int spooler_poll(struct spooler *spooler);

/* Writes the last record. */
int spooler_stop(struct spooler *spooler, struct record_stop stop);

/* Writes the dumps still due and the trace, or says why not. False if gtrace failed. */
bool spooler_publish(struct spooler *spooler, struct progress *progress);

/* Removes the files of a recording that never began. */
void spooler_discard(struct spooler *spooler);

void spooler_close(struct spooler *spooler);

#endif
