#include "userspace/record/dump_queue.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/record/clock.h"

#define STACKS_PATIENCE_NS (5 * NS_PER_S)
#define FINISH_POLL_US     20000
#define STUCK_AFTER_NS     (15 * NS_PER_S)

static struct dump_request *request_at(struct dump_queue *queue, size_t position)
{
	return &queue->requests[(queue->first + position) % DUMP_QUEUE_SIZE];
}

void dump_queue_add(struct dump_queue *queue, const struct stall *stall)
{
	*request_at(queue, queue->count++) = (struct dump_request){
		.dump = { queue->setup, *stall, WINDOW_TO_THE_END, .files.head = -1 },
		.asked_at = clock_now(),
	};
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

void dump_queue_finish(struct dump_queue *queue, bool (*may_wait)(void *context), void *context)
{
	for (size_t i = 0; i < queue->count; i++) {
		if (!request_at(queue, i)->has_files)
			take_files(queue, request_at(queue, i));
	}
	for (write_next(queue); queue->count; write_next(queue)) {
		request_at(queue, 0)->dump.cancelled = !may_wait(context);
		/* Polling looks like progress to the watchdog, which bounds only a wait in earnest.
		 */
		if (chore_idle_time(&queue->writing) >= STUCK_AFTER_NS &&
		    chore_await(&queue->writing))
			drop_first(queue);
		(void)usleep(FINISH_POLL_US);
	}
}
