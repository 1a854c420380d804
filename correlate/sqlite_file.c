#include "correlate/sqlite_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "correlate/macros.h"

/* It does not fit in the header, which has 1 for it. */
#define LARGEST_PAGE_SIZE 65536

uint32_t sqlite_file_number(const unsigned char *bytes, size_t offset, size_t size)
{
	uint32_t number = 0;

	for (size_t i = 0; i < size; i++)
		number = number << 8 | bytes[offset + i];
	return number;
}

int sqlite_file_inspect(int fd, struct sqlite_file *file)
{
	unsigned char header[SQLITE_HEADER_SIZE];
	const ssize_t length = pread(fd, header, sizeof(header), 0);
	struct stat status;

	*file = (struct sqlite_file){ 0 };
	if (length < 0 || fstat(fd, &status))
		return -errno;
	if (length < SQLITE_HEADER_SIZE ||
	    memcmp(header, SQLITE_FILE_MAGIC, sizeof(SQLITE_FILE_MAGIC)) != 0)
		return -EILSEQ;

	const off_t page_size = sqlite_file_number(header, SQLITE_HEADER_PAGE_SIZE, 2);

	file->application_id = sqlite_file_number(header, SQLITE_HEADER_APPLICATION_ID, 4);
	file->user_version = sqlite_file_number(header, SQLITE_HEADER_USER_VERSION, 4);
	file->is_cut_off =
		status.st_size < (page_size == 1 ? LARGEST_PAGE_SIZE : page_size) *
					 sqlite_file_number(header, SQLITE_HEADER_PAGE_COUNT, 4);
	return 0;
}

/*
 * SQLite opens files only by name, and another user may swap what a name leads to. This returns
 * -ESTALE unless `db` got the empty file that `fd` is open on.
 */
static int check_same_file(sqlite3 *db, int fd)
{
	unsigned char written[16];
	unsigned char seen[sizeof(written)];
	sqlite3_file *file = NULL;

	if (getrandom(written, sizeof(written), 0) < 0 ||
	    pwrite(fd, written, sizeof(written), 0) < 0)
		return -errno;

	const bool is_same =
		sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, &file) == SQLITE_OK &&
		file->pMethods->xRead(file, seen, sizeof(seen), 0) == SQLITE_OK &&
		memcmp(written, seen, sizeof(seen)) == 0;

	if (ftruncate(fd, 0))
		return -errno;
	return is_same ? 0 : -ESTALE;
}

/* The order is that of "Temporary Files Used By SQLite" in its manual. */
const char *sqlite_file_temporary_directory(void)
{
	const char *const places[] = { getenv("SQLITE_TMPDIR"), getenv("TMPDIR"), "/var/tmp",
				       "/usr/tmp", "/tmp" };
	struct stat status;

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		if (places[i] && stat(places[i], &status) == 0 && S_ISDIR(status.st_mode) &&
		    access(places[i], W_OK | X_OK) == 0)
			return places[i];
	}
	return ".";
}

int sqlite_file_open_nameless(int sqlite_flags, sqlite3 **db)
{
	char *path;

	if (asprintf(&path, "%s/gtrace-XXXXXX", sqlite_file_temporary_directory()) < 0)
		return -ENOMEM;

	const int fd = mkostemp(path, O_CLOEXEC);
	int error = fd < 0 ? -errno : 0;

	if (!error &&
	    sqlite3_open_v2(path, db, sqlite_flags | SQLITE_OPEN_NOMUTEX, "unix-none") != SQLITE_OK)
		error = -EIO;
	if (!error)
		error = check_same_file(*db, fd);
	if (fd >= 0 && unlink(path) && !error)
		error = -errno;
	if (fd >= 0 && error)
		(void)close(fd);
	free(path);
	return error ? error : fd;
}

int sqlite_file_leave_wal_mode(int fd)
{
	static const unsigned char with_journal[] = { 1, 1 };

	return pwrite(fd, with_journal, sizeof(with_journal), SQLITE_HEADER_FORMAT_VERSIONS) < 0
		       ? -errno
		       : 0;
}
