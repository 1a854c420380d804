/*
 * What the parts of an import share: the file, the database that presents it, and the first error.
 * As with a stdio stream, a failure is remembered and later calls do nothing.
 */
#ifndef CORRELATE_IMPORT_CONTEXT_H
#define CORRELATE_IMPORT_CONTEXT_H

#include <sqlite3.h>
#include <zlib.h>

#include "correlate/import.h"
#include "correlate/macros.h"

#define IMPORT_CHUNK_SIZE 65536

struct import {
	struct import_source *source;
	const struct record_sink *sink;
	const struct convert_progress *progress;
	gzFile stream;
	off_t size;
	sqlite3 *db;
	int error;      /* a negative errno */
	int64_t origin; /* the source's time at the timeline's zero */
};

void import_fail(struct import *import, int error);

/* Fails with -EILSEQ. The text is that of `source->problem`. */
__attribute__((format(printf, 2, 3))) void import_reject(struct import *import, const char *format,
							 ...);

/* The file's bytes from its start, unpacked if need be. NULL, with errno set, on failure. */
gzFile import_stream_open(int fd);

/* Reads from `stream` and shows progress. Returns 0 at the end, and after a failure. */
size_t import_stream_read(struct import *import, unsigned char buffer[IMPORT_CHUNK_SIZE]);

/* Makes `db` safe to read and able to show progress. */
void import_guard(struct import *import);

/* Opens `db` and guards it. An empty name is a temporary database. */
void import_connect(struct import *import, const char *name, int sqlite_flags);

/* Takes any SQLite result code. Returns whether the import is still sound. */
bool import_check(struct import *import, int result);

/* Several statements. NULL stands for a text that there was no memory for. */
void import_script(struct import *import, const char *sql);

/* NULL after a failure, which the functions below and sqlite3_finalize() accept. */
sqlite3_stmt *import_prepare(struct import *import, const char *sql);

/* Whether there is another row. */
bool import_step(struct import *import, sqlite3_stmt *statement);

static inline uint64_t import_number(sqlite3_stmt *row, int column)
{
	return (uint64_t)sqlite3_column_int64(row, column);
}

static inline const char *import_text(sqlite3_stmt *row, int column)
{
	return (const char *)sqlite3_column_text(row, column);
}

static inline bool import_is_null(sqlite3_stmt *row, int column)
{
	return sqlite3_column_type(row, column) == SQLITE_NULL;
}

/* A source's times lie strictly within this, which is 2043 if they count from 1970. */
#define IMPORT_TIME_LIMIT (INT64_C(1) << 61)

/* From the source's clock to that of the records, on which 0 would mean "none". */
static inline uint64_t import_time(const struct import *import, int64_t time)
{
	return (uint64_t)(time - import->origin) + 2 * (uint64_t)IMPORT_TIME_LIMIT;
}

void import_put(struct import *import, struct record record);

#endif
