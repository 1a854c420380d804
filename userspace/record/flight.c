#include "userspace/record/flight.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "userspace/message.h"
#include "userspace/record/clock.h"
#include "userspace/record/dump_queue.h"
#include "userspace/record/flight_segments.h"
#include "userspace/safe_path.h"

/* From a stall's reaching its trigger's time to the end of its dump, at most. */
#define FIRING_DELAY_NS (1500 * NS_PER_MS)
/* Time enough for most jobs to start, and soon enough to mend a name and start again. */
#define NAME_CHECK_NS (300 * NS_PER_S)

struct flight {
	struct flight_setup setup;
	struct record_sink spool;
	int directory;
	struct flight_segments *segments;

	struct stall_watch *watch; /* NULL without triggers */
	uint64_t name_check_at;    /* 0 once it is done */
	bool look_is_due;
	bool told_of_waiting;
	uint64_t fired_at;
	unsigned int fired;

	struct dump_queue dumps;
	bool is_finishing;
};

static int create_directory(const char *spool_path)
{
	const char *name;
	const int parent = safe_path_open_parent(spool_path, &name);

	if (parent < 0)
		return parent;

	const int directory = window_directory_create(parent, name);

	(void)close(parent);
	return directory;
}

static void warn_of_triggers(const struct flight_setup *setup)
{
	for (size_t i = 0; i < setup->options->trigger_count; i++) {
		const struct trigger *const trigger = &setup->options->triggers[i];

		if (trigger->kind == TRIGGER_BLOCKED && !setup->has_thread_states)
			message_warning(
				"the trigger %s cannot fire without thread states; add --sudo, or sched to --trace",
				trigger->text);
		else if (trigger->duration + FIRING_DELAY_NS > setup->options->length)
			message_warning(
				"the window is too short for the trigger %s, so a dump will show who is stuck and where, but perhaps not how that began; raise --last",
				trigger->text);
	}
}

static int prepare(struct flight *flight)
{
	const struct flight_setup *const setup = &flight->setup;
	int error;

	warn_of_triggers(setup);
	if (setup->options->trigger_count) {
		flight->watch = stall_watch_new(setup->options, setup->all_tasks);
		if (!flight->watch)
			return -ENOMEM;
		flight->name_check_at = clock_now() + NAME_CHECK_NS;
	}
	flight->directory = create_directory(setup->destination->spool.path);
	if (flight->directory < 0)
		return flight->directory;
	flight->dumps.setup = setup;
	flight->dumps.directory = flight->directory;
	error = flight_segments_open(flight->directory, setup->options->length, setup->max_size,
				     &flight->segments);
	return error ? error : spool_writer_move(setup->writer, flight_fd(flight));
}

static void close_parts(const struct flight *flight)
{
	flight_segments_close(flight->segments);
	stall_watch_free(flight->watch);
	if (flight->directory >= 0)
		(void)close(flight->directory);
}

int flight_open(const struct flight_setup *setup, struct flight **flight)
{
	struct flight *const opened = calloc(1, sizeof(*opened));

	if (!opened)
		return -ENOMEM;
	opened->setup = *setup;
	opened->spool = spool_writer_sink(setup->writer);
	opened->directory = -1;

	const int error = prepare(opened);

	if (!error) {
		*flight = opened;
		return 0;
	}
	if (opened->directory >= 0)
		trace_file_remove_window(&setup->destination->spool);
	close_parts(opened);
	free(opened);
	return error;
}

void flight_close(struct flight *flight)
{
	if (!flight)
		return;
	close_parts(flight);
	/* A dump that was given up may yet wake. */
	if (!flight->dumps.writing.running)
		free(flight);
}

int flight_fd(const struct flight *flight)
{
	return flight_segments_fd(flight->segments);
}

uint64_t flight_size(const struct flight *flight)
{
	return flight_segments_size(flight->segments);
}

/* A segment begins with a seal, so that whatever has expired precedes every seal that is left. */
static int before_seal(struct flight *flight, uint64_t seal)
{
	flight->look_is_due = flight->watch;
	dump_queue_seal(&flight->dumps, seal);
	if (!flight_segments_is_full(flight->segments, seal))
		return 0;

	int error = flight_segments_begin_next(flight->segments, seal);

	if (!error)
		error = spool_writer_move(flight->setup.writer, flight_fd(flight));
	return error ? error : details_move(flight->setup.details, flight_fd(flight));
}

/* In FILE.spool the length tells readers that there is a window, so it comes once there is one. */
static int after_start(const struct flight *flight)
{
	const struct flight_setup *const setup = &flight->setup;
	const struct record length = { RECORD_META, .meta = { WINDOW_LENGTH_KEY, NULL,
							      (int64_t)setup->options->length } };
	struct spool_writer *writer = NULL;
	int error = record_put(&flight->spool, &length);

	if (!error)
		error = spool_writer_flush(setup->writer);
	/* Any stream but 0, which has written the header already. */
	if (!error)
		error = spool_writer_open(setup->destination->spool.fd, 1, &writer);
	if (!error) {
		const struct record_sink sink = spool_writer_sink(writer);

		error = record_put(&sink, &length);
	}
	if (!error)
		error = spool_writer_flush(writer);
	spool_writer_close(writer);
	return error;
}

static int put_record(void *context, const struct record *record)
{
	struct flight *const flight = context;
	int error = record->kind == RECORD_SEAL ? before_seal(flight, record->seal.time) : 0;

	if (!error && flight->watch)
		error = stall_watch_put(flight->watch, record);
	if (!error)
		error = record_put(&flight->spool, record);
	return error || record->kind != RECORD_START ? error : after_start(flight);
}

struct record_sink flight_sink(struct flight *flight)
{
	return (struct record_sink){ put_record, flight };
}

void flight_request_dump(struct flight *flight)
{
	/* The trace at exit, or the last dump, will hold the very same window. */
	if (flight->is_finishing || dump_queue_awaits_seal(&flight->dumps))
		return;
	if (flight->dumps.count == DUMP_QUEUE_SIZE)
		message_warning(
			"%d dumps are still being written, so SIGUSR2 is ignored; wait for one",
			DUMP_QUEUE_SIZE);
	else
		dump_queue_add(&flight->dumps, &(struct stall){ 0 });
}

/* A stall that was under way at the last firing is in that dump, and likely the same hang. */
static void look_for_stalls(struct flight *flight)
{
	const struct flight_options *const options = flight->setup.options;
	struct stall stall;

	flight->look_is_due = false;
	if (!stall_watch_find(flight->watch, flight->fired_at, &stall))
		return;
	if ((flight->fired && stall.noticed - flight->fired_at < options->length) ||
	    flight->dumps.count == DUMP_QUEUE_SIZE) {
		if (!flight->told_of_waiting)
			message_info(
				"%s, but the last dump is too recent; there will be another if it lasts",
				stall.description);
		flight->told_of_waiting = true;
		return;
	}
	message_info("%s; dumping the window", stall.description);
	dump_queue_add(&flight->dumps, &stall);
	flight->told_of_waiting = false;
	flight->fired_at = stall.noticed;
	if (++flight->fired < options->max_dumps)
		return;
	message_warning(
		"that is dump %u of %u, so triggers are now off, though SIGUSR2 still works; raise --max-dumps for more",
		flight->fired, options->max_dumps);
	stall_watch_free(flight->watch);
	flight->watch = NULL;
}

static void check_names(struct flight *flight)
{
	if (flight->watch && flight->name_check_at)
		stall_watch_warn_of_names(flight->watch);
	flight->name_check_at = 0;
}

int flight_poll(struct flight *flight)
{
	uint64_t needed_at = clock_now();

	if (needed_at >= flight->name_check_at)
		check_names(flight);
	if (flight->look_is_due)
		look_for_stalls(flight);

	const int error = dump_queue_poll(&flight->dumps, &needed_at);

	return error ? error : flight_segments_expire(flight->segments, needed_at);
}

void flight_finish(struct flight *flight, bool (*may_wait)(void *context), void *context)
{
	flight->is_finishing = true;
	check_names(flight);
	dump_queue_finish(&flight->dumps, may_wait, context);
}
