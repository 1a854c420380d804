#include "correlate/import_cpu.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/hash.h"
#include "correlate/import_event.h"

#define WATERMARK_INTERVAL_NS 10000000
#define REMEMBERED_KEYS       16384

#define SQL_FRAMES(view) \
	"SELECT kind, function, module, address FROM " view " WHERE chain = ? ORDER BY depth"

struct sender {
	struct import *import;
	const struct import_tasks *tasks;
	struct import_cpu_totals totals;
	uint64_t watermark;
	uint64_t last_switch;
	struct key_list frames;
	uint64_t sent[REMEMBERED_KEYS]; /* frames and stacks; sending one again only costs time */
};

static bool is_news(struct sender *sender, uint64_t key)
{
	uint64_t *const slot = &sender->sent[(key >> 1) % REMEMBERED_KEYS];
	const bool news = *slot != key;

	*slot = key;
	return news;
}

static uint64_t send_frame(struct sender *sender, sqlite3_stmt *row)
{
	struct record_frame frame = {
		.kind = import_number(row, 0),
		.function = import_text(row, 1),
		.module = import_text(row, 2),
		.address = import_number(row, 3),
	};
	const uint64_t content[] = { frame.kind, hash_text(frame.function), hash_text(frame.module),
				     frame.address };

	frame.frame = hash_bytes(content, sizeof(content)) | 1;
	if (is_news(sender, frame.frame))
		import_put(sender->import, (struct record){ RECORD_FRAME, .frame = frame });
	return frame.frame;
}

/* Returns the stack's key, or 0 if the chain has no frames. */
static uint64_t send_stack(struct sender *sender, sqlite3_stmt *frame_rows, uint64_t chain)
{
	struct key_list *const frames = &sender->frames;

	frames->count = 0;
	import_check(sender->import, sqlite3_bind_int64(frame_rows, 1, (int64_t)chain));
	while (frames->count < RECORD_KEYS_MAX && import_step(sender->import, frame_rows))
		frames->keys[frames->count++] = send_frame(sender, frame_rows);
	/* This only repeats the step's result. */
	(void)sqlite3_reset(frame_rows);
	if (!frames->count)
		return 0;

	const struct record_stack stack = {
		hash_bytes(frames->keys, frames->count * sizeof(frames->keys[0])) | 1, frames
	};

	sender->totals.stacks++;
	if (is_news(sender, stack.stack))
		import_put(sender->import, (struct record){ RECORD_STACK, .stack = stack });
	return stack.stack;
}

static void send_samples(struct sender *sender)
{
	struct import *const import = sender->import;
	sqlite3_stmt *const frames = import_prepare(import, SQL_FRAMES("import_sample_frames"));
	struct import_event event = {
		.row = import_prepare(import, IMPORT_SELECT
				      ", cpu, chain FROM import_samples WHERE tid NOT NULL"),
	};

	while (import_event_next(import, sender->tasks, &event)) {
		const struct record_sample sample = {
			.time = event.start,
			.thread = event.task->key,
			.cpu = import_event_number(&event, 0),
			.stack = send_stack(sender, frames, import_event_number(&event, 1)),
		};

		import_put(import, (struct record){ RECORD_SAMPLE, .sample = sample });
	}
	(void)sqlite3_finalize(event.row);
	(void)sqlite3_finalize(frames);
}

/* The source saw a library function, and neither the syscalls inside it nor its result. */
static void send_os_call(struct sender *sender, const struct import_event *event,
			 sqlite3_stmt *frames)
{
	const struct record_syscall call = {
		.start = event->start,
		.duration = event->end - event->start,
		.thread = event->task->key,
		.name = import_event_text(event, 0),
		.flags = SYSCALL_NO_RESULT,
	};
	const struct record_wait_stack stack = {
		.start = call.start,
		.duration = call.duration,
		.thread = call.thread,
		.stack = send_stack(sender, frames, import_event_number(event, 1)),
		.function = call.name,
	};

	import_put(sender->import, (struct record){ RECORD_SYSCALL, .syscall = call });
	import_put(sender->import, (struct record){ RECORD_WAIT_STACK, .wait_stack = stack });
}

/* Nothing says why a thread left its CPU, so from then on its state is unknown. */
static void send_switch(struct sender *sender, struct import_task *task, uint64_t time,
			uint64_t cpu, bool is_in)
{
	struct record_switch change = { .time = time, .cpu = cpu, .prev_state = STATE_UNKNOWN };

	if (is_in) {
		change.next = task->key;
		change.next_coverage = task->is_running ? COVERAGE_AFTER_GAP : COVERAGE_FULL;
	} else {
		change.prev = task->key;
		change.prev_coverage = COVERAGE_FULL;
		sender->totals.running_ns += task->is_running ? time - task->running_since : 0;
	}
	task->is_running = is_in;
	task->running_since = time;
	task->cpu = cpu;
	sender->last_switch = time;
	import_put(sender->import, (struct record){ RECORD_SWITCH, .context_switch = change });
}

/* A thread is not known to run for longer than the scheduler was watched. */
static void end_switches(struct sender *sender)
{
	for (struct import_task *task = sender->tasks->first; task; task = task->next) {
		if (task->is_running)
			send_switch(sender, task, sender->last_switch, task->cpu, false);
	}
}

/* Watermarks bound the correlator's memory, and cut the totals of calls into intervals. */
static void advance(struct sender *sender, uint64_t time)
{
	if (time - sender->watermark <= WATERMARK_INTERVAL_NS)
		return;
	sender->watermark = time - 1;
	import_put(sender->import,
		   (struct record){ RECORD_WATERMARK, .watermark = { sender->watermark } });
}

static void send_in_time_order(struct sender *sender)
{
	static const char calls_sql[] =
		IMPORT_SELECT ", name, chain FROM import_os_calls WHERE tid NOT NULL ORDER BY stop";
	static const char switches_sql[] = IMPORT_SELECT
		", cpu, is_in FROM import_switches WHERE tid NOT NULL ORDER BY start, sequence";
	struct import *const import = sender->import;
	sqlite3_stmt *const frames = import_prepare(import, SQL_FRAMES("import_os_call_frames"));
	struct import_event call = { .row = import_prepare(import, calls_sql) };
	struct import_event change = { .row = import_prepare(import, switches_sql) };
	bool has_call = import_event_next(import, sender->tasks, &call);
	bool has_change = import_event_next(import, sender->tasks, &change);

	while (has_call || has_change) {
		if (has_call && (!has_change || call.end < change.start)) {
			advance(sender, call.end);
			send_os_call(sender, &call, frames);
			has_call = import_event_next(import, sender->tasks, &call);
			continue;
		}
		advance(sender, change.start);
		send_switch(sender, change.task, change.start, import_event_number(&change, 0),
			    import_event_number(&change, 1));
		has_change = import_event_next(import, sender->tasks, &change);
		if (!has_change)
			end_switches(sender);
	}
	(void)sqlite3_finalize(change.row);
	(void)sqlite3_finalize(call.row);
	(void)sqlite3_finalize(frames);
}

struct import_cpu_totals import_cpu_send(struct import *import, const struct import_tasks *tasks)
{
	struct sender *const sender = calloc(1, sizeof(*sender));
	struct import_cpu_totals totals = { 0 };

	if (!sender) {
		import_fail(import, -ENOMEM);
		return totals;
	}
	sender->import = import;
	sender->tasks = tasks;
	sender->watermark = import_time(import, import->origin);
	send_in_time_order(sender);
	send_samples(sender);
	totals = sender->totals;
	free(sender);
	return totals;
}
