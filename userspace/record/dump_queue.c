#include "userspace/record/dump_queue.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/blocked_call.h"
#include "userspace/message.h"
#include "userspace/record/clock.h"
#include "userspace/watchdog.h"

#define STACKS_PATIENCE_NS (5 * NS_PER_S)
#define FINISH_POLL_US     20000
#define WARN_AFTER_NS      (15 * NS_PER_S)
/* A dump that is at work notices well within this that it is cancelled. */
#define CANCEL_PATIENCE_NS (2 * NS_PER_S)

static struct dump_request *request_at(struct dump_queue *queue, size_t position)
{
	return &queue->requests[(queue->first + position) % DUMP_QUEUE_SIZE];
}

void dump_queue_add(struct dump_queue *queue, const struct stall *stall)
{
	struct dump_request *const request = request_at(queue, queue->count++);

	*request = (struct dump_request){
		.dump = { .stall = *stall,
			  .length = queue->setup->options->length,
			  .end = WINDOW_TO_THE_END,
			  .reserve = queue->setup->reserve,
			  .files.head = -1 },
		.asked_at = clock_now(),
	};
	/* trace_output_check() has seen to it that it fits. */
	(void)snprintf(request->dump.beside, sizeof(request->dump.beside), "%s",
		       queue->setup->destination->path);
}

bool dump_queue_awaits_seal(struct dump_queue *queue)
{
	return queue->count && request_at(queue, queue->count - 1)->dump.end == WINDOW_TO_THE_END;
}

void dump_queue_seal(struct dump_queue *queue, uint64_t seal)
{
	for (size_t i = 0; i < queue->count; i++) {
		struct dump_request *const request = request_at(queue, i);

		if (request->dump.end == WINDOW_TO_THE_END)
			request->dump.end = seal;
		else if (!request->second_seal)
			request->second_seal = seal;
	}
}

static void take_files(const struct dump_queue *queue, struct dump_request *request)
{
	const int error = window_files_open(queue->directory, &request->dump.files);

	request->has_files = true;
	if (error)
		message_error("cannot open the window to dump it: %s; %s", strerror(-error),
			      error == -EMFILE ? "raise 'ulimit -n'" : "leave its files alone");
}

static int take_files_if_ready(const struct dump_queue *queue, struct dump_request *request)
{
	if (request->has_files || !request->second_seal)
		return 0;

	const bool lacks_stacks =
		details_written_until(queue->setup->details) < request->second_seal;

	if (lacks_stacks && clock_now() - request->second_seal < STACKS_PATIENCE_NS)
		return 0;
	request->dump.lacks_stacks = lacks_stacks;

	const int error = spool_writer_flush(queue->setup->writer);

	if (!error)
		take_files(queue, request);
	return error;
}

static void drop_first(struct dump_queue *queue)
{
	window_files_close(&request_at(queue, 0)->dump.files);
	queue->first = (queue->first + 1) % DUMP_QUEUE_SIZE;
	queue->count--;
}

static void write_next(struct dump_queue *queue)
{
	if (chore_has_ended(&queue->writing))
		drop_first(queue);

	struct dump_request *const request = request_at(queue, 0);
	int error = 0;

	if (queue->writing.running || !queue->count || !request->has_files)
		return;
	if (request->dump.files.count)
		error = chore_start(&queue->writing, "gtrace-dump", flight_dump_write,
				    &request->dump);
	if (error)
		message_error("cannot start a thread for the dump: %s; raise 'ulimit -u'",
			      strerror(-error));
	if (!queue->writing.running)
		drop_first(queue);
}

int dump_queue_poll(struct dump_queue *queue, uint64_t *needed_at)
{
	int error = 0;

	for (size_t i = 0; !error && i < queue->count; i++) {
		struct dump_request *const request = request_at(queue, i);

		error = take_files_if_ready(queue, request);
		if (!request->has_files)
			*needed_at = MIN(*needed_at, request->asked_at);
	}
	write_next(queue);
	return error;
}

/* Polling keeps Ctrl-C heard, and looks like progress to the watchdog, so this does its job. */
static bool gives_up(struct dump_queue *queue, bool is_cancelled)
{
	const uint64_t idle = chore_idle_time(&queue->writing);
	const bool is_hopeless = idle >= (is_cancelled ? CANCEL_PATIENCE_NS : watchdog_limit());

	if (is_hopeless)
		message_error(
			"gave up on %zu dump%s after %lu s in %s; check that its disk or server is alive",
			queue->count, queue->count > 1 ? "s" : "", (unsigned long)(idle / NS_PER_S),
			blocked_call_of(queue->writing.tid).text);
	else if (idle >= WARN_AFTER_NS && !queue->has_warned)
		message_warning(
			"still waiting for a dump after %lu s in %s; interrupt twice to give it up",
			(unsigned long)(idle / NS_PER_S), blocked_call_of(queue->writing.tid).text);
	queue->has_warned = idle >= WARN_AFTER_NS;
	return is_hopeless;
}

void dump_queue_finish(struct dump_queue *queue, bool (*may_wait)(void *context), void *context)
{
	for (size_t i = 0; i < queue->count; i++) {
		if (!request_at(queue, i)->has_files)
			take_files(queue, request_at(queue, i));
	}
	for (write_next(queue); queue->count; write_next(queue)) {
		const bool is_cancelled = !may_wait(context);

		request_at(queue, 0)->dump.cancelled = is_cancelled;
		if (gives_up(queue, is_cancelled))
			return;
		(void)usleep(FINISH_POLL_US);
	}
}
