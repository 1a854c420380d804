/* SQLite databases as files. Errors are negative errno. */
#ifndef CORRELATE_SQLITE_FILE_H
#define CORRELATE_SQLITE_FILE_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stdint.h>

#define SQLITE_FILE_MAGIC "SQLite format 3"

struct sqlite_file {
	uint32_t application_id;
	uint32_t user_version;
	bool is_cut_off;
};

/* Reads the header. -EILSEQ if there is no whole one. */
int sqlite_file_inspect(int fd, struct sqlite_file *file);

/*
 * Makes an empty, private file in TMPDIR that nothing can leave behind, and connects to it without
 * reading it. Returns its descriptor. `*db` is the caller's to close, even after a failure.
 */
int sqlite_file_open_nameless(int sqlite_flags, sqlite3 **db);

/* Lets a copy be read without the files that a write-ahead log would need beside it. */
int sqlite_file_leave_wal_mode(int fd);

#endif
