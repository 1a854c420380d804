#include "correlate/import_context.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define SQLITE_STEPS_PER_REPORT 200000

void import_fail(struct import *import, int error)
{
	if (!import->error)
		import->error = error;
}

void import_reject(struct import *import, const char *format, ...)
{
	va_list arguments;

	if (import->error)
		return;
	import->error = -EILSEQ;
	va_start(arguments, format);
	/* A message that is too long is still of use when cut. */
	(void)vsnprintf(import->source->problem, sizeof(import->source->problem), format,
			arguments);
	va_end(arguments);
}

gzFile import_stream_open(int fd)
{
	const int copy = lseek(fd, 0, SEEK_SET) ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
	gzFile stream = copy < 0 ? NULL : gzdopen(copy, "rb");

	if (copy >= 0 && !stream) {
		(void)close(copy);
		errno = ENOMEM;
	}
	return stream;
}

size_t import_stream_read(struct import *import, unsigned char buffer[IMPORT_CHUNK_SIZE])
{
	const struct convert_progress *const progress = import->progress;
	const int length = import->error ? 0 : gzread(import->stream, buffer, IMPORT_CHUNK_SIZE);
	const int system_error = errno;
	const double fraction = (double)gzoffset(import->stream) / (double)MAX(import->size, 1);
	int result;

	(void)gzerror(import->stream, &result);
	if (result == Z_ERRNO)
		import_fail(import, -system_error);
	else if (result == Z_MEM_ERROR)
		import_fail(import, -ENOMEM);
	else if (result == Z_BUF_ERROR)
		import_reject(import, IMPORT_CUT_OFF);
	else if (result != Z_OK)
		import_reject(import, "is a damaged gzip file; copy it again");
	else if (!progress->report(progress->context, CONVERT_READING, MIN(fraction, 1)))
		import_fail(import, -ECANCELED);
	return import->error ? 0 : (size_t)length;
}

static int on_progress(void *context)
{
	const struct convert_progress *const progress = ((struct import *)context)->progress;

	return !progress->report(progress->context, CONVERT_LINKING, 0);
}

void import_guard(struct import *import)
{
	/* The file may be anyone's: its schema runs nothing, and its pages are checked. */
	import_script(import, "PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON;"
			      "PRAGMA mmap_size = 0; PRAGMA temp_store = FILE");
	if (!import->error)
		sqlite3_progress_handler(import->db, SQLITE_STEPS_PER_REPORT, on_progress, import);
}

void import_connect(struct import *import, const char *name, int sqlite_flags)
{
	if (!import->error)
		import_check(import,
			     sqlite3_open_v2(name, &import->db, sqlite_flags | SQLITE_OPEN_NOMUTEX,
					     "unix-none"));
	import_guard(import);
}

bool import_check(struct import *import, int result)
{
	const int system_error = import->db ? sqlite3_system_errno(import->db) : 0;

	switch (result & 0xff) {
	case SQLITE_OK:
	case SQLITE_ROW:
	case SQLITE_DONE:
		break;
	case SQLITE_NOMEM:
		import_fail(import, -ENOMEM);
		break;
	case SQLITE_FULL:
		import_fail(import, -ENOSPC);
		break;
	case SQLITE_INTERRUPT:
		import_fail(import, -ECANCELED);
		break;
	case SQLITE_IOERR:
	case SQLITE_CANTOPEN:
		import_fail(import, system_error ? -system_error : -EIO);
		break;
	default:
		import_reject(import, "is damaged (%.120s); copy or export it again",
			      sqlite3_errmsg(import->db));
	}
	return !import->error;
}

void import_script(struct import *import, const char *sql)
{
	if (!import->error)
		import_check(import,
			     sql ? sqlite3_exec(import->db, sql, NULL, NULL, NULL) : SQLITE_NOMEM);
}

sqlite3_stmt *import_prepare(struct import *import, const char *sql)
{
	sqlite3_stmt *statement = NULL;

	if (!import->error)
		import_check(import, sql ? sqlite3_prepare_v2(import->db, sql, -1, &statement, NULL)
					 : SQLITE_NOMEM);
	return statement;
}

bool import_step(struct import *import, sqlite3_stmt *statement)
{
	const int result = import->error ? SQLITE_DONE : sqlite3_step(statement);

	return import_check(import, result) && result == SQLITE_ROW;
}

void import_put(struct import *import, struct record record)
{
	if (!import->error)
		import->error = record_put(import->sink, &record);
}
