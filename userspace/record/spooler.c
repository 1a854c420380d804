#include "userspace/record/spooler.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "correlate/window_files.h"
#include "userspace/message.h"
#include "userspace/record/clock.h"
#include "userspace/record/diagnose.h"
#include "userspace/record/disk_room.h"
#include "userspace/trace_output.h"

/* Every second poll, so a record waits 200 ms at most. */
#define FLUSH_NS (150 * NS_PER_MS)
/* Stopping takes about as long as a flush does to come round, and the next may be larger. */
#define FLUSHES_OF_HEADROOM 3

static int check_room(struct spooler *spooler)
{
	const struct trace_file *const spool = &spooler->destination.spool;
	const uint64_t min_free = spooler->options->min_free;

	spooler->reserve =
		min_free == SPOOLER_DEFAULT_MIN_FREE ? disk_room_reserve(spool->fd) : min_free;
	if (disk_room_left(spool->fd, spooler->reserve))
		return 0;
	message_error(
		"the disk of %s has less than %.1fM free; free some space, use -o to go elsewhere, or lower --min-free",
		spooler->destination.path, (double)spooler->reserve / MEGABYTE);
	return -ENOSPC;
}

static int open_writer(struct spooler *spooler, const struct spooler_setup *setup)
{
	const struct spooler_options *const options = spooler->options;
	int error = spool_writer_open(spooler->destination.spool.fd, 0, &spooler->writer);
	const struct flight_setup flight = {
		.options = &options->flight,
		.all_tasks = setup->capture_options->all_tasks,
		.has_thread_states = capture_has_kernel(setup->capture) &&
				     !(setup->capture_options->left_out & SOURCE_SCHED),
		.max_size = options->max_size,
		.reserve = spooler->reserve,
		.destination = &spooler->destination,
		.writer = spooler->writer,
		.details = capture_details(setup->capture),
	};

	if (!error && options->flight.length)
		error = flight_open(&flight, &spooler->flight);
	if (error == -EEXIST)
		message_error("%s" WINDOW_DIRECTORY_SUFFIX
			      " is in the way; remove it, or use -o to go elsewhere",
			      spooler->destination.spool.path);
	else if (error)
		message_error("cannot record to %s: %s; free some space, or use -o to go elsewhere",
			      spooler->destination.spool.path, strerror(-error));
	else
		spooler->sink = spooler->flight ? flight_sink(spooler->flight)
						: spool_writer_sink(spooler->writer);
	capture_share_spool(setup->capture, spooler->writer);
	return error;
}

int spooler_open(struct spooler *spooler, const struct spooler_setup *setup)
{
	int error = destination_create(setup->output, setup->caller, &spooler->destination);

	spooler->options = setup->options;
	if (!error)
		error = check_room(spooler);
	return error ? error : open_writer(spooler, setup);
}

int spooler_fd(const struct spooler *spooler)
{
	return spooler->flight ? flight_fd(spooler->flight) : spooler->destination.spool.fd;
}

static uint64_t size_now(const struct spooler *spooler)
{
	/* Every stream's descriptor shares this offset. fstat() would make NFS write back. */
	return spooler->flight ? flight_size(spooler->flight)
			       : (uint64_t)MAX(lseek(spooler_fd(spooler), 0, SEEK_CUR), 0);
}

int spooler_flush(struct spooler *spooler)
{
	spooler->flushed_at = clock_now();
	return spool_writer_flush(spooler->writer);
}

static void check_limits(struct spooler *spooler)
{
	const uint64_t max_size = spooler->options->max_size;
	const uint64_t size = size_now(spooler);

	spooler->largest_growth = MAX(spooler->largest_growth, size - MIN(spooler->size, size));
	spooler->size = size;

	const uint64_t headroom = FLUSHES_OF_HEADROOM * spooler->largest_growth;

	/* A flight recorder keeps to its size by shortening the window. */
	if (max_size && !spooler->flight && size + headroom >= max_size)
		spooler->limit_reached = STOP_MAX_SIZE;
	else if (disk_room_left(spooler_fd(spooler), spooler->reserve) <= headroom)
		spooler->limit_reached = STOP_MIN_FREE;
}

int spooler_poll(struct spooler *spooler)
{
	int error = spooler->flight ? flight_poll(spooler->flight) : 0;

	if (!error && clock_now() - spooler->flushed_at >= FLUSH_NS) {
		error = spooler_flush(spooler);
		check_limits(spooler);
	}
	return error;
}

static int explain_limit(struct spooler *spooler, uint64_t reason)
{
	char *const message = spooler->early_stop;
	const size_t size = sizeof(spooler->early_stop);

	if (reason == STOP_MAX_SIZE) {
		(void)snprintf(
			message, size,
			"recording stopped early, to keep its spool within %.1fM; raise --max-size or --min-duration, or use --last",
			(double)spooler->options->max_size / MEGABYTE);
		return diagnose(&spooler->sink, SEVERITY_WARNING, "max-size-reached", message);
	}
	if (reason != STOP_MIN_FREE)
		return 0;
	(void)snprintf(
		message, size,
		"recording stopped early, to leave %.1fM of the disk free; free some space, use -o to go elsewhere, or lower --min-free",
		(double)spooler->reserve / MEGABYTE);
	return diagnose(&spooler->sink, SEVERITY_WARNING, "min-free-reached", message);
}

int spooler_stop(struct spooler *spooler, struct record_stop stop)
{
	int error = explain_limit(spooler, stop.reason);

	if (!error)
		error = record_put(&spooler->sink, &(struct record){ RECORD_STOP, .stop = stop });
	return error ? error : spooler_flush(spooler);
}

static void close_flight(struct spooler *spooler)
{
	flight_close(spooler->flight);
	spooler->flight = NULL;
}

bool spooler_publish(struct spooler *spooler, struct progress *progress)
{
	const struct destination *const destination = &spooler->destination;
	const uint64_t size = size_now(spooler);

	if (spooler->flight)
		flight_finish(spooler->flight, progress->may_continue, progress->context);
	close_flight(spooler);
	if (!disk_room_allows_converting(&destination->spool, size, spooler->reserve)) {
		/* A conversion would have repeated what the spool says. */
		if (*spooler->early_stop)
			message_warning("%s", spooler->early_stop);
		return true;
	}

	const int error = trace_output_publish(&destination->spool, destination->path, progress);

	return !error || error == -ECANCELED;
}

void spooler_discard(struct spooler *spooler)
{
	if (spooler->flight)
		trace_file_remove_window(&spooler->destination.spool);
	destination_discard(&spooler->destination);
}

void spooler_close(struct spooler *spooler)
{
	close_flight(spooler);
	spool_writer_close(spooler->writer);
	destination_close(&spooler->destination);
}
