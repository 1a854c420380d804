/* SQLite opens files only by name, so this is a VFS in which a descriptor's number is one. */
#include "correlate/sqlite_descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "correlate/sqlite_file.h"

#define SECTOR_SIZE 4096
#define UNSENT_MAX  (16 << 20)
/* The one name that is not a number. */
#define TEMPORARY_NAME "temporary"

struct descriptor_file {
	sqlite3_file base;
	int fd;
	bool has_failed_write;
	int64_t unsent; /* bytes written since the storage was last set to work */
};

static sqlite3_vfs *system_vfs; /* for temporary files */
static sqlite3_vfs descriptor_vfs;

static int fd_of(const sqlite3_file *file)
{
	return ((const struct descriptor_file *)file)->fd;
}

static int read_file(sqlite3_file *file, void *buffer, int size, sqlite3_int64 offset)
{
	for (int done = 0; done < size;) {
		char *const rest = (char *)buffer + done;
		const ssize_t got = pread(fd_of(file), rest, (size_t)(size - done), offset + done);

		if (got < 0 && errno != EINTR)
			return SQLITE_IOERR_READ;
		if (got == 0) {
			memset(rest, 0, (size_t)(size - done));
			return SQLITE_IOERR_SHORT_READ;
		}
		done += (int)MAX(got, 0);
	}
	return SQLITE_OK;
}

/* Leaves the caller's sync less to wait for. That sync also reports any failure. */
static void send_ahead(struct descriptor_file *file, int size)
{
	file->unsent += size;
	if (file->unsent < UNSENT_MAX)
		return;
	file->unsent = 0;
	(void)sync_file_range(file->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
}

static int write_file(sqlite3_file *file, const void *buffer, int size, sqlite3_int64 offset)
{
	for (int done = 0; done < size;) {
		const ssize_t written = pwrite(fd_of(file), (const char *)buffer + done,
					       (size_t)(size - done), offset + done);

		if (written < 0 && errno != EINTR) {
			((struct descriptor_file *)file)->has_failed_write = true;
			return errno == ENOSPC ? SQLITE_FULL : SQLITE_IOERR_WRITE;
		}
		done += (int)MAX(written, 0);
	}
	send_ahead((struct descriptor_file *)file, size);
	return SQLITE_OK;
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size)
{
	return ftruncate(fd_of(file), size) ? SQLITE_IOERR_TRUNCATE : SQLITE_OK;
}

static int measure_file(sqlite3_file *file, sqlite3_int64 *size)
{
	struct stat status;

	if (fstat(fd_of(file), &status))
		return SQLITE_IOERR_FSTAT;
	*size = status.st_size;
	return SQLITE_OK;
}

static int do_nothing(sqlite3_file *file)
{
	(void)file;
	return 0;
}

static int ignore_request(sqlite3_file *file, int request)
{
	(void)request;
	return do_nothing(file);
}

static int deny_being_locked(sqlite3_file *file, int *is_locked)
{
	*is_locked = 0;
	return do_nothing(file);
}

static int know_no_control(sqlite3_file *file, int operation, void *argument)
{
	(void)file;
	(void)operation;
	(void)argument;
	return SQLITE_NOTFOUND;
}

static int sector_size(sqlite3_file *file)
{
	(void)file;
	return SECTOR_SIZE;
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
		     int *granted_flags)
{
	static const sqlite3_io_methods methods = {
		.iVersion = 1,
		.xClose = do_nothing,
		.xRead = read_file,
		.xWrite = write_file,
		.xTruncate = truncate_file,
		.xSync = ignore_request,
		.xFileSize = measure_file,
		.xLock = ignore_request,
		.xUnlock = ignore_request,
		.xCheckReservedLock = deny_being_locked,
		.xFileControl = know_no_control,
		.xSectorSize = sector_size,
		.xDeviceCharacteristics = do_nothing,
	};

	(void)vfs;
	if (!name)
		return system_vfs->xOpen(system_vfs, NULL, file, flags, granted_flags);
	file->pMethods = NULL;
	if (!(flags & SQLITE_OPEN_MAIN_DB))
		return SQLITE_CANTOPEN;
	if (strcmp(name, TEMPORARY_NAME) == 0)
		return system_vfs->xOpen(system_vfs, NULL, file, SQLITE_TEMPORARY_FILE,
					 granted_flags);
	*(struct descriptor_file *)file =
		(struct descriptor_file){ { &methods }, .fd = (int)strtol(name, NULL, 10) };
	if (granted_flags)
		*granted_flags = flags;
	return SQLITE_OK;
}

/* SQLite looks for a journal beside the file. */
static int find_nothing(sqlite3_vfs *vfs, const char *name, int flags, int *found)
{
	(void)vfs;
	(void)name;
	(void)flags;
	*found = 0;
	return SQLITE_OK;
}

static int keep_name(sqlite3_vfs *vfs, const char *name, int size, char *full_name)
{
	(void)vfs;
	(void)snprintf(full_name, (size_t)size, "%s", name);
	return SQLITE_OK;
}

static void derive_vfs(void)
{
	system_vfs = sqlite3_vfs_find("unix-none");
	if (!system_vfs)
		return;
	descriptor_vfs = *system_vfs;
	descriptor_vfs.zName = "gtrace-descriptor";
	descriptor_vfs.xOpen = open_file;
	descriptor_vfs.xAccess = find_nothing;
	descriptor_vfs.xFullPathname = keep_name;
	/* If this fails, so does every opening. */
	(void)sqlite3_vfs_register(&descriptor_vfs, 0);
}

static int open_database(const char *name, sqlite3 **db)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	*db = NULL;
	if (sqlite3_initialize() != SQLITE_OK || pthread_once(&once, derive_vfs) || !system_vfs)
		return -ENOMEM;

	const int result = sqlite3_open_v2(name, db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
					   descriptor_vfs.zName);

	if (result == SQLITE_OK)
		return 0;
	(void)sqlite3_close(*db);
	*db = NULL;
	return result == SQLITE_NOMEM ? -ENOMEM : -EIO;
}

int sqlite_descriptor_open(int fd, sqlite3 **db)
{
	char name[sizeof("2147483647")];

	(void)snprintf(name, sizeof(name), "%d", fd);
	return open_database(name, db);
}

int sqlite_descriptor_open_temporary(sqlite3 **db)
{
	return open_database(TEMPORARY_NAME, db);
}

bool sqlite_descriptor_failed_to_write(sqlite3 *db)
{
	sqlite3_file *file = NULL;

	return sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, &file) == SQLITE_OK &&
	       file->pMethods && file->pMethods->xWrite == write_file &&
	       ((struct descriptor_file *)file)->has_failed_write;
}
