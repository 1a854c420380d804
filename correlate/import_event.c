#include "correlate/import_event.h"

bool import_event_is_sound(sqlite3_stmt *row)
{
	if (sqlite3_column_type(row, IMPORT_START) != SQLITE_INTEGER ||
	    sqlite3_column_type(row, IMPORT_STOP) != SQLITE_INTEGER)
		return false;

	const int64_t start = sqlite3_column_int64(row, IMPORT_START);
	const int64_t stop = sqlite3_column_int64(row, IMPORT_STOP);

	return -IMPORT_TIME_LIMIT < start && start <= stop && stop < IMPORT_TIME_LIMIT;
}

bool import_event_next(struct import *import, const struct import_tasks *tasks,
		       struct import_event *event)
{
	while (import_step(import, event->row)) {
		event->task = import_tasks_find(tasks, event->row, IMPORT_PID);
		if (!event->task || !import_event_is_sound(event->row))
			continue;
		event->start = import_time(import, sqlite3_column_int64(event->row, IMPORT_START));
		event->end = import_time(import, sqlite3_column_int64(event->row, IMPORT_STOP));
		return true;
	}
	return false;
}
