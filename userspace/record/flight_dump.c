#include "userspace/record/flight_dump.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/record/destination.h"
#include "userspace/record/diagnose.h"
#include "userspace/record/disk_room.h"
#include "userspace/trace_output.h"

/* Converting gives way to the job, and to the threads that drain events. */
#define NICENESS 10
/* Above the reserve, so that a dump does not stop the recording on its way to failing. */
#define MARGIN (4 << 20)

struct copy {
	const struct flight_dump *dump;
	int fd;
	struct record_sink sink;
};

static int on_damage(void *context, uint64_t frames)
{
	const struct copy *const copy = context;

	(void)frames;
	return window_report_damage(&copy->sink);
}

static int on_progress(void *context, uint64_t bytes_done, uint64_t bytes_total)
{
	const struct copy *const copy = context;

	(void)bytes_done;
	(void)bytes_total;
	return disk_room_left(copy->fd, copy->dump->reserve) > MARGIN ? 0 : -ENOSPC;
}

static int put_cause(const struct record_sink *sink, const struct stall *stall)
{
	const struct record_meta meta = { "trigger", stall->trigger ?: "SIGUSR2", 0 };
	const int error = record_put(sink, &(struct record){ RECORD_META, .meta = meta });
	char message[sizeof(stall->description) + TRIGGER_NAME_SIZE + 64];

	if (error || !stall->trigger)
		return error;
	(void)snprintf(message, sizeof(message), "the trigger %s fired: %s", stall->trigger,
		       stall->description);

	const struct record_diagnostic fired = { SEVERITY_WARNING, "trigger-fired", message,
						 .start = stall->since, .end = stall->noticed };

	return record_put(sink, &(struct record){ RECORD_DIAGNOSTIC, .diagnostic = fired });
}

static int put_window(struct copy *copy)
{
	const struct flight_dump *const dump = copy->dump;
	const struct spool_visitor visitor = {
		.records = copy->sink, .damage = on_damage, .progress = on_progress, .context = copy
	};
	const struct record stop = { RECORD_STOP, .stop = { dump->end, STOP_DUMP } };
	int error = window_read(&dump->files, dump->length, dump->end, &visitor);

	if (!error)
		error = put_cause(&copy->sink, &dump->stall);
	if (!error && dump->lacks_stacks)
		error = diagnose(
			&copy->sink, SEVERITY_WARNING, "dump-stacks-late",
			"the last stacks had not been named 5 s after the dump was due, and are missing; leave the recorder some CPU");
	/* Otherwise the recording has ended, and its own stop is in the window. */
	if (!error && dump->end != WINDOW_TO_THE_END)
		error = record_put(&copy->sink, &stop);
	return error;
}

static int write_spool(const struct flight_dump *dump, int fd)
{
	struct spool_writer *writer = NULL;
	int error = spool_writer_open(fd, 0, &writer);

	if (!error)
		error = put_window(&(struct copy){ dump, fd, spool_writer_sink(writer) });
	if (!error)
		error = spool_writer_flush(writer);
	spool_writer_close(writer);
	return error;
}

static bool is_still_wanted(void *context)
{
	const struct flight_dump *const dump = context;

	return !dump->cancelled;
}

/* By way of a plain spool, so that a dump is as safe as any recording. */
static void write_to(struct flight_dump *dump, const struct destination *destination)
{
	const struct trace_file *const spool = &destination->spool;
	struct progress progress = { is_still_wanted, dump, .is_hidden = true };
	const int error = write_spool(dump, spool->fd);

	window_files_close(&dump->files);
	if (error) {
		message_error("cannot write the dump %s: %s; free some space (recording goes on)",
			      destination->path, strerror(-error));
		destination_discard(destination);
	} else if (disk_room_allows_converting(
			   spool, (uint64_t)MAX(lseek(spool->fd, 0, SEEK_CUR), 0), dump->reserve)) {
		/* It says what went wrong, and the spool stays. */
		(void)trace_output_publish(spool, destination->path, &progress);
	}
}

void flight_dump_write(void *context)
{
	struct flight_dump *const dump = context;
	struct destination destination;

	/* On Linux this is the calling thread's alone. It is fine to go without. */
	(void)!nice(NICENESS);
	if (destination_create_dump(dump->beside, &destination) == 0) {
		write_to(dump, &destination);
		destination_close(&destination);
	}
	window_files_close(&dump->files);
}
