#include "userspace/report/listing.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/report/common.h"
#include "userspace/report/diagnostics.h"
#include "userspace/report/display.h"
#include "userspace/report/events.h"
#include "userspace/report/units.h"

#define KIND_WIDTH     8
#define DURATION_WIDTH 7
#define WIDEST_COMM    24

struct widths {
	int time;
	int comm;
	int ids;
};

/* clang-format off */
static const char widths_sql[] =
	"SELECT (SELECT value FROM meta WHERE key = 'duration_ns'),"
	"  max(ifnull(max(length(comm || ifnull(':' || label, ''))), 1),"
	"    ifnull((SELECT max(length(comm)) FROM thread_events"
	"      WHERE thread_id IN chosen_threads), 1)),"
	"  max(length(pid || '/' || tid ||" SQL_AT_HOST "))"
	"FROM threads AS t WHERE thread_id IN chosen_threads";
/* clang-format on */

static int find_widths(struct reader *reader, struct widths *widths)
{
	sqlite3_stmt *const row = reader_prepare(reader, "%s", widths_sql);
	const int result = row ? reader_step(reader, row) : -EINVAL;

	if (result > 0) {
		widths->time = (int)strlen(units_instant(sqlite3_column_int64(row, 0)).text);
		widths->comm = MIN(sqlite3_column_int(row, 1), WIDEST_COMM);
		widths->ids = sqlite3_column_int(row, 2);
	}
	sqlite3_finalize(row);
	return MIN(result, 0);
}

static bool has_field(sqlite3_stmt *event, enum event_field field)
{
	return sqlite3_column_type(event, (int)field) != SQLITE_NULL;
}

/* Pads to `width`. A dash keeps the fields of every line in their places for awk. */
static int print_field(struct output *output, sqlite3_stmt *event, enum event_field field,
		       int width)
{
	const char *const value = reader_text(event, (int)field);
	char *const text = display_fit(*value ? value : "-", SIZE_MAX, false);

	if (!text)
		return -ENOMEM;

	const int padding = width - (int)display_width(text);

	output_styled(output, field == EVENT_KIND ? STYLE_HEADING : STYLE_PLAIN, text);
	output_printf(output, "%*s", MAX(padding, 0) + 2, "");
	free(text);
	return 0;
}

static const char *unfinished_note(sqlite3_stmt *event)
{
	static const char *const notes[] = {
		"",
		"(unfinished)",
		"(began before the recording)",
		"(began before the recording, unfinished)",
	};

	return notes[(size_t)sqlite3_column_int(event, EVENT_UNFINISHED) % ARRAY_SIZE(notes)];
}

static int print_detail(struct output *output, sqlite3_stmt *event)
{
	char *const detail = display_fit(reader_text(event, EVENT_DETAIL), SIZE_MAX, false);
	char *const signature =
		detail ? display_fit(reader_text(event, EVENT_SIGNATURE), DISPLAY_WIDEST_NAME, true)
		       : NULL;
	const char *const note = unfinished_note(event);

	if (!signature) {
		free(detail);
		return -ENOMEM;
	}
	if (*detail)
		output_printf(output, "  %s%s", detail, signature);
	if (*note) {
		output_printf(output, "%s", *detail ? " " : "  ");
		output_styled(output, STYLE_FAINT, note);
	}
	output_printf(output, "\n");
	free(detail);
	free(signature);
	return 0;
}

static int print_event(struct output *output, const struct widths *widths, sqlite3_stmt *event)
{
	const struct figure time = units_instant(sqlite3_column_int64(event, EVENT_TIME));
	const struct figure duration = units_duration(sqlite3_column_double(event, EVENT_DURATION));

	output_printf(output, "%*s  ", widths->time,
		      has_field(event, EVENT_TIME) ? time.text : "-");

	int err = print_field(output, event, EVENT_COMM, widths->comm);

	if (!err)
		err = print_field(output, event, EVENT_IDS, widths->ids);
	if (!err)
		err = print_field(output, event, EVENT_KIND, KIND_WIDTH);
	if (err)
		return err;
	output_printf(output, "%*s", DURATION_WIDTH,
		      has_field(event, EVENT_DURATION) ? duration.text : "-");
	return print_detail(output, event);
}

static void explain_empty(const struct filter *filter)
{
	if (filter_has_all_threads(filter) && filter_has_all_time(filter))
		message_info("the trace has no events");
	else
		message_info("no events match the filter; widen %s", filter_flags_given(filter));
}

static int print_events(struct reader *reader, struct output *output, const struct widths *widths,
			sqlite3_stmt *events)
{
	/* The first step reads the whole trace, so damage shows before anything is printed. */
	int result = reader_step(reader, events);
	int err = result < 0 ? result : diagnostics_warn(reader, NULL);
	bool has_events = false;

	while (!err && result > 0 && !output_is_lost(output)) {
		/* A diagnostic with no time is listed whatever the filter. */
		has_events |= has_field(events, EVENT_TIME);
		err = print_event(output, widths, events);
		if (!err)
			result = reader_step(reader, events);
	}
	if (!err && !result && !has_events)
		explain_empty(reader_filter(reader));
	return err ? err : MIN(result, 0);
}

int listing_print(struct reader *reader, struct output *output)
{
	struct widths widths = { 0 };
	int err = find_widths(reader, &widths);

	if (err)
		return err;

	sqlite3_stmt *const events = events_prepare(reader);

	err = events ? print_events(reader, output, &widths, events) : -EINVAL;
	sqlite3_finalize(events);
	return err;
}
