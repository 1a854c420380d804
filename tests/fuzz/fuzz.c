#include "tests/fuzz/fuzz.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "correlate/import.h"
#include "correlate/sqlite_descriptor.h"

void fuzz_expect(bool condition, const char *what)
{
	if (condition)
		return;
	(void)fprintf(stderr, "unexpected: %s\n", what);
	abort();
}

bool fuzz_starts_with(const uint8_t *data, size_t size, const char *prefix)
{
	return size >= strlen(prefix) && memcmp(data, prefix, strlen(prefix)) == 0;
}

char *fuzz_text(const uint8_t *data, size_t size)
{
	char *const text = strndup((const char *)data, size);

	fuzz_expect(text, "no memory");
	return text;
}

static bool check_progress(void *context, enum convert_stage stage, double fraction)
{
	(void)context;
	fuzz_expect(stage != CONVERT_READING || (fraction >= 0 && fraction <= 1), "progress");
	return true;
}

static const struct convert_progress progress = { check_progress, NULL };

static sqlite3 *open_timeline(void)
{
	sqlite3 *db;

	fuzz_expect(sqlite_descriptor_open_temporary(&db) == 0, "no database");
	return db;
}

static void close_timeline(sqlite3 *db)
{
	fuzz_expect(sqlite3_close(db) == SQLITE_OK, "a statement outlives the conversion");
}

void fuzz_convert_spool(int fd, const struct window_files *window)
{
	sqlite3 *const db = open_timeline();
	const int error = window ? convert_window(fd, window, db, &progress)
				 : convert_spool(fd, db, &progress);

	fuzz_expect(!error || error == -ENODATA, sqlite3_errmsg(db));
	close_timeline(db);
}

static void write_source(int fd, const void *bytes, size_t size, bool gzipped)
{
	gzFile stream = gzdopen(fcntl(fd, F_DUPFD_CLOEXEC, 0), gzipped ? "wb1" : "wbT");

	fuzz_expect(stream && gzfwrite(bytes, 1, size, stream) == size && gzclose(stream) == Z_OK,
		    "cannot write the input");
}

/* SQLite opens files by name, so this one is in the current directory while it is read. */
void fuzz_import(enum import_format format, const void *bytes, size_t size, bool gzipped)
{
	char path[] = "input-XXXXXX";
	struct import_source source = { format, path, mkostemp(path, O_CLOEXEC), "" };

	write_source(source.fd, bytes, size, gzipped);
	if (import_identify(source.fd) == format) {
		sqlite3 *const db = open_timeline();
		const int error = convert_import(&source, db, &progress);

		fuzz_expect(!error || error == -EILSEQ,
			    error == -EBADMSG ? sqlite3_errmsg(db) : strerror(-error));
		fuzz_expect(!error == !*source.problem, "a refusal and its reason go together");
		close_timeline(db);
	}
	fuzz_expect(!unlink(path) && !close(source.fd), "cannot remove the input");
}
