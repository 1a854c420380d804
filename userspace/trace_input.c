#include "userspace/trace_input.h"

#include <stddef.h>
#include <string.h>

#include "correlate/sqlite_descriptor.h"
#include "userspace/message.h"
#include "userspace/trace_file.h"

static sqlite3 *convert_to_temporary(const struct trace_file *file)
{
	struct progress progress = { 0 };
	sqlite3 *db;
	const int error = sqlite_descriptor_open_temporary(&db);

	if (error)
		message_error(
			"cannot convert %s: %s; check that TMPDIR is a folder that you can write to",
			file->path, strerror(-error));
	if (error || trace_file_convert(file, db, &progress) == 0)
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
