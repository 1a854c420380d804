/* SQLite databases as files. Errors are negative errno. */
#ifndef CORRELATE_SQLITE_FILE_H
#define CORRELATE_SQLITE_FILE_H

#include <sqlite3.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SQLITE_FILE_MAGIC "SQLite format 3"

/* The flags with which a VFS opens a file that has no name. */
#define SQLITE_TEMPORARY_FILE                                               \
	(SQLITE_OPEN_TEMP_DB | SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | \
	 SQLITE_OPEN_EXCLUSIVE | SQLITE_OPEN_DELETEONCLOSE)

/* A VFS reads or writes no more than the largest page at once. */
#define SQLITE_TRANSFER_MAX 65536

/* Offsets in the header. */
#define SQLITE_HEADER_PAGE_SIZE       16
#define SQLITE_HEADER_FORMAT_VERSIONS 18
#define SQLITE_HEADER_RESERVED_BYTES  20
#define SQLITE_HEADER_CHANGE_COUNT    24
#define SQLITE_HEADER_PAGE_COUNT      28
#define SQLITE_HEADER_AUTO_VACUUM     52
#define SQLITE_HEADER_USER_VERSION    60
#define SQLITE_HEADER_APPLICATION_ID  68
#define SQLITE_HEADER_VALID_FOR       92 /* the change count for which the page count holds */
#define SQLITE_HEADER_SIZE            100

struct sqlite_file {
	uint32_t application_id;
	uint32_t user_version;
	bool is_cut_off;
};

/* A number in the header or a page. They are big-endian. */
uint32_t sqlite_file_number(const unsigned char *bytes, size_t offset, size_t size);

/* Reads the header. -EILSEQ if there is no whole one. */
int sqlite_file_inspect(int fd, struct sqlite_file *file);

/* Where SQLite puts its temporary files. */
const char *sqlite_file_temporary_directory(void);

/*
 * Makes an empty, private file there that nothing can leave behind, and connects to it without
 * reading it. Returns its descriptor. `*db` is the caller's to close, even after a failure.
 */
int sqlite_file_open_nameless(int sqlite_flags, sqlite3 **db);

/* Lets a copy be read without the files that a write-ahead log would need beside it. */
int sqlite_file_leave_wal_mode(int fd);

#endif
