/* Reading one of the event views of import_views.sql. */
#ifndef CORRELATE_IMPORT_EVENT_H
#define CORRELATE_IMPORT_EVENT_H

#include "correlate/import_tasks.h"

/* A query of events starts with these, so its own columns count from IMPORT_DETAILS. */
#define IMPORT_SELECT "SELECT start, stop, pid, tid"

enum import_column {
	IMPORT_START,
	IMPORT_STOP,
	IMPORT_PID,
	IMPORT_TID,
	IMPORT_DETAILS,
};

struct import_event {
	sqlite3_stmt *row;
	uint64_t start; /* on the records' clock */
	uint64_t end;
	struct import_task *task;
};

bool import_event_is_sound(sqlite3_stmt *row);

/* Steps `event->row` to the next sound event of a known task. False at the end. */
bool import_event_next(struct import *import, const struct import_tasks *tasks,
		       struct import_event *event);

static inline uint64_t import_event_number(const struct import_event *event, int detail)
{
	return import_number(event->row, IMPORT_DETAILS + detail);
}

static inline const char *import_event_text(const struct import_event *event, int detail)
{
	return import_text(event->row, IMPORT_DETAILS + detail);
}

#endif
