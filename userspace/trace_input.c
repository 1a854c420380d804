#include "userspace/trace_input.h"

#include <stddef.h>

#include "userspace/trace_file.h"

static sqlite3 *convert_to_temporary(const struct trace_file *file)
{
	struct progress progress = { 0 };
	sqlite3 *const db = trace_file_connect("", SQLITE_OPEN_READWRITE);

	if (!db || trace_file_convert(file, db, &progress) == 0)
		return db;
	(void)sqlite3_close(db);
	return NULL;
}

sqlite3 *trace_input_open(const char *path)
{
	struct trace_file file;

	if (trace_file_open(path, &file))
		return NULL;

	sqlite3 *const db = file.kind != TRACE_TIMELINE
				    ? convert_to_temporary(&file)
				    : trace_file_connect(file.path, SQLITE_OPEN_READONLY);

	trace_file_close(&file);
	return db;
}
