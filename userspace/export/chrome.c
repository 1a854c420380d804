/*
 * Writes the rows of chrome_sources.c as trace-event JSON, an event to a line. Only one track is
 * held at a time. Readers sort events themselves, so the file is not in time order.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/export/chrome_sources.h"
#include "userspace/export/export.h"
#include "userspace/export/lanes.h"
#include "userspace/message.h"
#include "userspace/report/json.h"

/* The format counts microseconds. A time that is not negative keeps every digit. */
#define US_FORMAT "%" PRId64 ".%03" PRId64
#define US(ns)    ((ns) / 1000), ((ns) % 1000)

struct track {
	int64_t pid;
	int64_t thread;
	char *title; /* NULL before the first track */
	int64_t last_start;
	struct lanes lanes;
};

struct writer {
	struct reader *reader;
	struct output *output;
	sqlite3_stmt *thread_name;
	int64_t from; /* never negative: Perfetto drops what is before 0 */
	int64_t to;
	int64_t own_pid;
	int64_t first_tid;
	int64_t next_tid;
	int64_t event_count;
	int64_t slice_count;
	int64_t flow_count;
	struct track track;
};

static int out_of_memory(void)
{
	message_error("out of memory; narrow the export with --pid or --time");
	return -ENOMEM;
}

static bool is_null(sqlite3_stmt *row, int column)
{
	return sqlite3_column_type(row, column) == SQLITE_NULL;
}

static sqlite3_stmt *prepare(const struct writer *writer, const char *sql)
{
	struct reader *const reader = writer->reader;
	sqlite3_stmt *const statement = reader_prepare(reader, "%s", sql);

	if (statement && !reader_bind(reader, statement, ":from", writer->from) &&
	    !reader_bind(reader, statement, ":to", writer->to) &&
	    !reader_bind(reader, statement, ":own_pid", writer->own_pid) &&
	    !reader_bind(reader, statement, ":first_tid", writer->first_tid))
		return statement;
	sqlite3_finalize(statement);
	return NULL;
}

static void begin_event(struct writer *writer, char phase, int64_t pid, int64_t tid)
{
	output_printf(writer->output, "%s\n{\"ph\":\"%c\",\"pid\":%" PRId64 ",\"tid\":%" PRId64,
		      writer->event_count++ ? "," : "", phase, pid, tid);
}

/* `what` is "process" or "thread". */
static void write_label(struct writer *writer, const char *what, int64_t pid, int64_t tid,
			const char *name, int64_t place)
{
	begin_event(writer, 'M', pid, tid);
	output_printf(writer->output, ",\"name\":\"%s_name\",\"args\":{\"name\":", what);
	json_string(writer->output, name);
	output_printf(writer->output, "}}");
	begin_event(writer, 'M', pid, tid);
	output_printf(writer->output,
		      ",\"name\":\"%s_sort_index\",\"args\":{\"sort_index\":%" PRId64 "}}", what,
		      place);
}

static int write_processes(struct writer *writer)
{
	sqlite3_stmt *const rows = prepare(writer, chrome_processes_sql);
	int result = rows ? reader_step(writer->reader, rows) : -EINVAL;

	for (; result > 0; result = reader_step(writer->reader, rows)) {
		const int64_t pid = sqlite3_column_int64(rows, 0);

		write_label(writer, "process", pid, pid, reader_text(rows, 1),
			    sqlite3_column_int64(rows, 2));
	}
	sqlite3_finalize(rows);
	return result;
}

static void end_track(struct track *track)
{
	free(track->title);
	lanes_clear(&track->lanes);
	*track = (struct track){ 0 };
}

/* Two tracks can have one title. Where time runs backwards, the second has begun. */
static int follow_track(struct track *track, sqlite3_stmt *row, int64_t start)
{
	const int64_t pid = sqlite3_column_int64(row, SLICE_PID);
	const int64_t thread = sqlite3_column_int64(row, SLICE_THREAD);
	const char *const title = reader_text(row, SLICE_TITLE);

	if (!track->title || track->pid != pid || track->thread != thread ||
	    start < track->last_start || strcmp(track->title, title) != 0) {
		end_track(track);
		*track = (struct track){ pid, thread, .title = strdup(title) };
	}
	track->last_start = start;
	return track->title ? 0 : out_of_memory();
}

static int open_lane(struct writer *writer, struct lane *lane, sqlite3_stmt *row)
{
	const struct track *const track = &writer->track;
	const bool is_first = lane == track->lanes.each;
	sqlite3_stmt *const thread = writer->thread_name;
	int result = reader_bind(writer->reader, thread, ":thread", track->thread);

	lane->tid = is_first && !is_null(row, SLICE_TID) ? sqlite3_column_int64(row, SLICE_TID)
							 : writer->next_tid++;
	if (!result)
		result = reader_step(writer->reader, thread);
	if (result < 0)
		return result;

	const char *const owner = reader_text(thread, 0);
	char *const name = sqlite3_mprintf("%s%s%s%s", owner, *owner ? ": " : "", track->title,
					   is_first ? "" : " (overlapping)");

	/* This can only repeat the step's error. */
	(void)sqlite3_reset(thread);
	if (!name)
		return out_of_memory();
	write_label(writer, "thread", track->pid, lane->tid, name, track->lanes.each[0].tid);
	sqlite3_free(name);
	return 0;
}

static void begin_argument(struct output *output, size_t *count, const char *key)
{
	output_printf(output, "%s\"%s\":", (*count)++ ? "," : "", key);
}

static int write_site(struct writer *writer, sqlite3_stmt *row, size_t *count)
{
	const struct callstack *const stack = reader_stack(writer->reader, row, SLICE_STACK);
	const struct place *const place = stack ? callstack_own_place(stack) : NULL;

	if (!place)
		return stack ? 0 : -EIO;

	char *const site =
		place->file ? sqlite3_mprintf("%s (%s:%lld)", place->name,
					      place_file_name(place->file), (long long)place->line)
			    : sqlite3_mprintf("%s", place->name);

	if (!site)
		return out_of_memory();
	begin_argument(writer->output, count, "site");
	json_string(writer->output, site);
	sqlite3_free(site);
	return 0;
}

/* A slice that was cut also has its true start and end. */
static int write_arguments(struct writer *writer, sqlite3_stmt *row, bool is_cut)
{
	struct output *const output = writer->output;
	size_t count = 0;

	for (int i = SLICE_START; i < sqlite3_column_count(row); i++) {
		const int type = sqlite3_column_type(row, i);

		if (type == SQLITE_NULL || (i < SLICE_ARGUMENTS && !(is_cut && i <= SLICE_END)))
			continue;

		const char *const key = sqlite3_column_name(row, i);

		if (!key)
			return out_of_memory();
		begin_argument(output, &count, key);
		if (type == SQLITE_INTEGER)
			output_printf(output, "%lld", sqlite3_column_int64(row, i));
		else
			json_string(output, reader_text(row, i));
	}
	return is_null(row, SLICE_STACK) ? 0 : write_site(writer, row, &count);
}

static int write_slice(struct writer *writer, sqlite3_stmt *row, int64_t tid, int64_t start,
		       int64_t end)
{
	struct output *const output = writer->output;
	const bool is_instant = is_null(row, SLICE_END);
	const bool is_cut = start != sqlite3_column_int64(row, SLICE_START) ||
			    (!is_instant && end != sqlite3_column_int64(row, SLICE_END));

	writer->slice_count++;
	begin_event(writer, is_instant ? 'i' : 'X', writer->track.pid, tid);
	output_printf(output, ",\"ts\":" US_FORMAT, US(start));
	if (is_instant)
		output_printf(output, ",\"s\":\"t\",\"cat\":");
	else
		output_printf(output, ",\"dur\":" US_FORMAT ",\"cat\":", US(end - start));
	json_string(output, reader_text(row, SLICE_CATEGORY));
	output_printf(output, ",\"name\":");
	json_string(output, reader_text(row, SLICE_NAME));
	output_printf(output, ",\"args\":{");

	const int err = write_arguments(writer, row, is_cut);

	output_printf(output, "}}");
	return err;
}

/* "bp" binds the end to the slice around it, as the start is bound. */
static void write_flow(struct writer *writer, sqlite3_stmt *row, const char *name, int64_t tid)
{
	const int64_t id = ++writer->flow_count;

	for (int field = FLOW_START; field <= FLOW_END; field++) {
		const int64_t ns = sqlite3_column_int64(row, field);

		if (field == FLOW_START)
			begin_event(writer, 's', sqlite3_column_int64(row, FLOW_PID),
				    sqlite3_column_int64(row, FLOW_TID));
		else
			begin_event(writer, 'f', writer->track.pid, tid);
		output_printf(writer->output,
			      ",\"ts\":" US_FORMAT ",\"cat\":\"%s\",\"name\":\"%s\",\"id\":%" PRId64
			      "%s}",
			      US(ns), name, name, id, field == FLOW_END ? ",\"bp\":\"e\"" : "");
	}
}

static int write_row(struct writer *writer, const struct chrome_source *source, sqlite3_stmt *row,
		     sqlite3_stmt *displaced)
{
	const int64_t whole_start = sqlite3_column_int64(row, SLICE_START);
	const int64_t whole_end = MIN(sqlite3_column_int64(row, SLICE_END), writer->to);
	const int64_t start = MAX(whole_start, writer->from);
	const int64_t end = MAX(whole_end, start);
	struct track *const track = &writer->track;
	int err = follow_track(track, row, start);

	if (err)
		return err;

	struct lane *const lane = lanes_place(&track->lanes, start, end, source->nests);

	if (!lane)
		return out_of_memory();
	if (!lane->tid)
		err = open_lane(writer, lane, row);
	if (!err && displaced && lane != track->lanes.each) {
		const int64_t values[] = { sqlite3_column_int64(row, SLICE_ARGUMENTS), lane->tid };

		err = reader_insert(writer->reader, displaced, values, ARRAY_SIZE(values));
	}
	if (!err)
		err = write_slice(writer, row, lane->tid, start, end);
	if (!err && !is_null(row, FLOW_PID))
		write_flow(writer, row, source->flow, lane->tid);
	return err;
}

static int write_source(struct writer *writer, const struct chrome_source *source)
{
	sqlite3_stmt *const rows = prepare(writer, source->sql);
	sqlite3_stmt *const displaced =
		rows && source->displaced_sql ? prepare(writer, source->displaced_sql) : NULL;
	int result = rows && (displaced || !source->displaced_sql) ? 0 : -EINVAL;

	while (!result && !output_is_lost(writer->output) &&
	       (result = reader_step(writer->reader, rows)) > 0)
		result = write_row(writer, source, rows, displaced);
	end_track(&writer->track);
	sqlite3_finalize(displaced);
	sqlite3_finalize(rows);
	return result;
}

static int set_up(struct writer *writer)
{
	sqlite3_stmt *const row = prepare(writer, chrome_numbers_sql);
	const int result = row ? reader_step(writer->reader, row) : -EINVAL;

	if (result > 0) {
		writer->own_pid = sqlite3_column_int64(row, 0);
		writer->first_tid = sqlite3_column_int64(row, 1);
		writer->next_tid = sqlite3_column_int64(row, 2);
	}
	sqlite3_finalize(row);
	if (result < 0)
		return result;
	writer->thread_name = prepare(writer, chrome_thread_sql);
	return writer->thread_name ? reader_run(writer->reader, prepare(writer, chrome_setup_sql))
				   : -EINVAL;
}

/* Without "highres-ticks", Trace-Viewer warns of a coarse clock. */
static int write_events(struct writer *writer)
{
	output_printf(writer->output, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[");

	int err = write_processes(writer);

	for (const struct chrome_source *source = chrome_sources; !err && source->sql; source++)
		err = write_source(writer, source);
	if (!err)
		output_printf(writer->output, "\n],\"metadata\":{\"highres-ticks\":true}}\n");
	return err;
}

static int write_chrome(struct reader *reader, const struct export_options *options,
			struct output *output)
{
	const struct filter *const filter = reader_filter(reader);
	struct writer writer = {
		.reader = reader,
		.output = output,
		.from = filter->has_from ? filter->from_ns : 0,
		.to = filter->has_to ? filter->to_ns : INT64_MAX,
	};
	int err = set_up(&writer);

	(void)options;
	if (!err)
		err = write_events(&writer);
	sqlite3_finalize(writer.thread_name);
	if (err || writer.slice_count || output_is_lost(output))
		return err;
	if (filter_has_all_threads(filter) && filter_has_all_time(filter))
		message_info("the trace has no events for a timeline");
	else
		message_info("no events match the filter; widen %s", filter_flags_given(filter));
	return 0;
}

const struct export_format export_chrome = {
	.name = "chrome",
	.summary = "trace-event JSON, a timeline for Perfetto",
	.write = write_chrome,
};
