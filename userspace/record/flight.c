#include "userspace/record/flight.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/record/chore.h"
#include "userspace/record/clock.h"
#include "userspace/record/flight_dump.h"
#include "userspace/record/flight_segments.h"
#include "userspace/safe_path.h"

/* Each holds on to the files of its window until it is written. */
#define QUEUED_DUMPS_MAX   3
#define STACKS_PATIENCE_NS (5 * NS_PER_S)
/* From a stall's reaching its trigger's time to the end of its dump, at most. */
#define FIRING_DELAY_NS (1500 * NS_PER_MS)
#define FINISH_POLL_US  20000

/*
 * A dump ends at the first seal after it was asked for. By the second, all that was counted or open
 * at the first has been reported, and the dump takes hold of its files.
 */
struct request {
	struct flight_dump dump;
	uint64_t asked_at;
	uint64_t second_seal;
	bool has_files;
};

struct flight {
	struct flight_setup setup;
	struct record_sink spool;
	int directory;
	struct flight_segments *segments;

	struct stall_watch *watch; /* NULL without triggers */
	bool look_is_due;
	bool told_of_waiting;
	uint64_t fired_at;
	unsigned int fired;

	struct request requests[QUEUED_DUMPS_MAX]; /* a ring */
	size_t first_request;
	size_t request_count;
	struct chore dumping; /* the first request */
	bool is_finishing;
};

static struct request *request_at(struct flight *flight, size_t position)
{
	return &flight->requests[(flight->first_request + position) % QUEUED_DUMPS_MAX];
}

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

		if (trigger->kind == TRIGGER_BLOCKED && !setup->has_kernel)
			message_warning(
				"the trigger %s cannot fire without the kernel's events; add --sudo",
				trigger->text);
		else if (trigger->duration + FIRING_DELAY_NS > setup->options->length)
			message_warning(
				"the window is too short for the trigger %s, so its dumps will show who is stuck and where, but not how that began; raise --last to see it",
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
	}
	flight->directory = create_directory(setup->destination->spool.path);
	if (flight->directory < 0)
		return flight->directory;
	error = flight_segments_open(flight->directory, setup->options->length, setup->max_size,
				     &flight->segments);
	return error ? error : spool_writer_move(setup->writer, flight_fd(flight));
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

	if (error && opened->directory >= 0)
		trace_file_remove_window(&setup->destination->spool);
	if (error)
		flight_close(opened);
	else
		*flight = opened;
	return error;
}

void flight_close(struct flight *flight)
{
	if (!flight)
		return;
	flight_segments_close(flight->segments);
	stall_watch_free(flight->watch);
	if (flight->directory >= 0)
		(void)close(flight->directory);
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
	for (size_t i = 0; i < flight->request_count; i++) {
		struct request *const request = request_at(flight, i);

		if (request->dump.end == WINDOW_TO_THE_END)
			request->dump.end = seal;
		else if (!request->second_seal)
			request->second_seal = seal;
	}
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

static void add_request(struct flight *flight, const struct stall *stall)
{
	const struct flight_setup *const setup = &flight->setup;

	*request_at(flight, flight->request_count++) = (struct request){
		.dump = { .recording = setup->destination->path,
			  .length = setup->options->length,
			  .reserve = setup->reserve,
			  .stall = *stall,
			  .end = WINDOW_TO_THE_END,
			  .files.head = -1 },
		.asked_at = clock_now(),
	};
}

void flight_request_dump(struct flight *flight)
{
	const size_t count = flight->request_count;

	/* The trace at exit, or the last dump, will hold the very same window. */
	if (flight->is_finishing ||
	    (count && request_at(flight, count - 1)->dump.end == WINDOW_TO_THE_END))
		return;
	if (count == QUEUED_DUMPS_MAX)
		message_warning(
			"%d dumps are still being written, so SIGUSR2 is ignored; wait for one",
			QUEUED_DUMPS_MAX);
	else
		add_request(flight, &(struct stall){ 0 });
}

/* A stall that was under way at the last firing is in that dump, and is most likely the same hang.
 */
static void look_for_stalls(struct flight *flight)
{
	const struct flight_options *const options = flight->setup.options;
	struct stall stall;

	flight->look_is_due = false;
	if (!stall_watch_find(flight->watch, flight->fired_at, &stall))
		return;
	if ((flight->fired && stall.noticed - flight->fired_at < options->length) ||
	    flight->request_count == QUEUED_DUMPS_MAX) {
		if (!flight->told_of_waiting)
			message_info(
				"%s, but the last dump is too recent; there will be another if it lasts",
				stall.description);
		flight->told_of_waiting = true;
		return;
	}
	message_info("%s; dumping the window", stall.description);
	add_request(flight, &stall);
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

static void take_files(const struct flight *flight, struct request *request)
{
	const int error = window_files_open(flight->directory, &request->dump.files);

	request->has_files = true;
	if (error)
		message_error("cannot open the window to dump it: %s; %s", strerror(-error),
			      error == -EMFILE ? "raise 'ulimit -n'" : "leave its files alone");
}

static int take_files_if_ready(struct flight *flight, struct request *request)
{
	if (request->has_files || !request->second_seal)
		return 0;
	request->dump.lacks_stacks =
		details_written_until(flight->setup.details) < request->second_seal;
	if (request->dump.lacks_stacks && clock_now() - request->second_seal < STACKS_PATIENCE_NS)
		return 0;

	const int error = spool_writer_flush(flight->setup.writer);

	if (!error)
		take_files(flight, request);
	return error;
}

static void drop_first_request(struct flight *flight)
{
	window_files_close(&request_at(flight, 0)->dump.files);
	flight->first_request = (flight->first_request + 1) % QUEUED_DUMPS_MAX;
	flight->request_count--;
}

static void tend_dumps(struct flight *flight)
{
	if (chore_has_ended(&flight->dumping))
		drop_first_request(flight);

	struct request *const request = request_at(flight, 0);

	if (flight->dumping.running || !flight->request_count || !request->has_files)
		return;

	const int error = request->dump.files.count ? chore_start(&flight->dumping, "gtrace-dump",
								  flight_dump_write, &request->dump)
						    : 0;

	if (error)
		message_error("cannot start a thread for the dump: %s; raise 'ulimit -u'",
			      strerror(-error));
	if (!flight->dumping.running)
		drop_first_request(flight);
}

int flight_poll(struct flight *flight)
{
	uint64_t needed_at = clock_now();
	int error = 0;

	if (flight->look_is_due)
		look_for_stalls(flight);
	for (size_t i = 0; !error && i < flight->request_count; i++) {
		struct request *const request = request_at(flight, i);

		error = take_files_if_ready(flight, request);
		if (!request->has_files)
			needed_at = MIN(needed_at, request->asked_at);
	}
	tend_dumps(flight);
	return error ? error : flight_segments_expire(flight->segments, needed_at);
}

void flight_finish(struct flight *flight, bool (*may_wait)(void *context), void *context)
{
	flight->is_finishing = true;
	for (size_t i = 0; i < flight->request_count; i++) {
		struct request *const request = request_at(flight, i);

		if (request->has_files)
			continue;
		request->dump.lacks_stacks = false;
		take_files(flight, request);
	}
	for (tend_dumps(flight); flight->request_count; tend_dumps(flight)) {
		request_at(flight, 0)->dump.cancelled = !may_wait(context);
		(void)usleep(FINISH_POLL_US);
	}
}
