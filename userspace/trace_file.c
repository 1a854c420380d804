#include "userspace/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "correlate/format.h"
#include "correlate/import.h"
#include "correlate/spool.h"
#include "correlate/sqlite_descriptor.h"
#include "correlate/sqlite_file.h"
#include "correlate/window_files.h"
#include "userspace/message.h"
#include "userspace/safe_path.h"

/* How a report of Nsight Systems starts. Only that tool can read the rest. */
#define NSYS_REPORT_MAGIC "NVIDIA Tegra Profiler Report"

static int check_version(const char *path, uint32_t version, uint32_t supported)
{
	if (version <= supported)
		return 0;
	message_error(
		"%s has format version %u, and this gtrace reads up to %u; use a newer gtrace",
		path, version, supported);
	return -EPROTONOSUPPORT;
}

static bool is_nsys_report(const struct trace_file *file)
{
	const char *const suffix = strrchr(file->path, '.');
	char head[sizeof(NSYS_REPORT_MAGIC) - 1];

	if (suffix && (strcmp(suffix, ".nsys-rep") == 0 || strcmp(suffix, ".qdrep") == 0))
		return true;
	return pread(file->fd, head, sizeof(head), 0) == sizeof(head) &&
	       memcmp(head, NSYS_REPORT_MAGIC, sizeof(head)) == 0;
}

static int identify_foreign(struct trace_file *file, off_t size)
{
	file->kind = TRACE_FOREIGN;
	file->format = import_identify(file->fd);
	if (file->format != IMPORT_UNKNOWN)
		return 0;
	if (!size)
		message_error("%s is empty; give a file that 'gtrace record' wrote", file->path);
	else if (is_nsys_report(file))
		message_error(
			"%s is in the private format of Nsight Systems; run 'nsys export --type sqlite %s' and give the result",
			file->path, file->path);
	else
		message_error("%s " IMPORT_FOREIGN, file->path);
	return -EILSEQ;
}

static int identify_finished(struct trace_file *file, off_t size)
{
	struct sqlite_file database;

	if (sqlite_file_inspect(file->fd, &database) ||
	    database.application_id != TIMELINE_APPLICATION_ID)
		return identify_foreign(file, size);
	file->kind = TRACE_TIMELINE;
	if (database.is_cut_off) {
		message_error("%s " IMPORT_CUT_OFF, file->path);
		return -EILSEQ;
	}
	return check_version(file->path, database.user_version, TIMELINE_VERSION);
}

/*
 * Without its header, a spool is known by its name and its frames together. The frames alone would
 * also be found in an archive that holds a spool, and `import` removes what it takes for one.
 */
static int version_of_spool(const struct trace_file *file, off_t size)
{
	const char *const suffix = strrchr(file->path, '.');
	const int version = spool_version(file->fd);

	if (version != -EILSEQ || !suffix || strcmp(suffix, SPOOL_SUFFIX) != 0)
		return version;
	return size <= SPOOL_HEADER_SIZE ? SPOOL_VERSION : spool_version_of_frames(file->fd);
}

static int identify(struct trace_file *file)
{
	struct stat status;

	if (fstat(file->fd, &status) || !S_ISREG(status.st_mode)) {
		message_error("%s is not a regular file; give a file that 'gtrace record' wrote",
			      file->path);
		return -EINVAL;
	}

	const int version = version_of_spool(file, status.st_size);

	if (version == -EILSEQ)
		return identify_finished(file, status.st_size);
	file->kind = TRACE_SPOOL;
	if (version >= 0)
		return check_version(file->path, (uint32_t)version, SPOOL_VERSION);
	message_error("cannot read %s: %s; check the storage", file->path, strerror(-version));
	return version;
}

/* A recorder that is killed before it starts leaves such a spool, which must not hide a trace. */
static bool is_empty_spool_beside(int fd, const char *path)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_size <= SPOOL_HEADER_SIZE &&
	       access(path, F_OK) == 0;
}

static const char *remedy_for(int error)
{
	if (error != -EACCES)
		return "check the name, or make one with 'gtrace record'";
	return getenv("SUDO_UID")
		       ? "under sudo gtrace has its caller's rights, so unset SUDO_UID to read as root"
		       : "traces are private, so ask its owner for access";
}

int trace_file_open(const char *path, struct trace_file *file)
{
	/* Without O_NONBLOCK, opening a FIFO would hang. */
	const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;

	if (asprintf(&file->path, "%s" SPOOL_SUFFIX, path) < 0) {
		message_error("out of memory");
		return -ENOMEM;
	}
	file->fd = open(file->path, flags);
	if (file->fd < 0 ? errno != EACCES : is_empty_spool_beside(file->fd, path)) {
		if (file->fd >= 0) {
			message_info("%s has no events yet, so this is the earlier %s", file->path,
				     path);
			(void)close(file->fd);
		}
		file->path[strlen(path)] = '\0';
		file->fd = open(path, flags);
	}

	const int error = file->fd < 0 ? -errno : identify(file);

	if (file->fd < 0)
		message_error("cannot open %s: %s; %s", file->path, strerror(-error),
			      remedy_for(error));
	if (error)
		trace_file_close(file);
	return error;
}

void trace_file_close(struct trace_file *file)
{
	if (file->fd >= 0)
		(void)close(file->fd);
	free(file->path);
	*file = (struct trace_file){ .fd = -1 };
}

void trace_file_remove_window(const struct trace_file *spool)
{
	const char *name;
	const int parent = safe_path_open_parent(spool->path, &name);
	const int error = parent < 0 ? parent : window_directory_remove(parent, name);

	if (parent >= 0)
		(void)close(parent);
	if (error)
		message_warning("cannot remove %s" WINDOW_DIRECTORY_SUFFIX
				": %s; it is no longer needed",
				spool->path, safe_path_strerror(error));
}

sqlite3 *trace_file_connect(const char *path, int sqlite_flags)
{
	sqlite3 *db = NULL;
	/* SQLite would take a bare ":memory:" or "file:..." for something else. */
	char *const name = sqlite3_mprintf("%s%s", *path != '/' ? "./" : "", path);
	const int result =
		name ? sqlite3_open_v2(name, &db, sqlite_flags | SQLITE_OPEN_NOMUTEX, "unix-none")
		     : SQLITE_NOMEM;

	sqlite3_free(name);
	if (result == SQLITE_OK)
		return db;
	message_error("cannot open %s: %s; check the path", path, sqlite3_errstr(result));
	(void)sqlite3_close(db);
	return NULL;
}

static bool lacks_temporary_room(sqlite3 *db, int error)
{
	return (error == -ENOSPC || error == -EDQUOT) && !sqlite_descriptor_failed_to_write(db);
}

static const char *temporary_variable(void)
{
	return getenv("SQLITE_TMPDIR") ? "SQLITE_TMPDIR" : "TMPDIR";
}

static int import(const struct trace_file *file, sqlite3 *db, struct progress *progress)
{
	const struct convert_progress reporter = progress_begin(progress);
	struct import_source source = { .format = file->format,
					.path = file->path,
					.fd = file->fd };
	const int error = convert_import(&source, db, &reporter);

	progress_erase(progress);
	if (*source.problem)
		message_error("%s %s", file->path, source.problem);
	else if (lacks_temporary_room(db, error))
		message_error(
			"cannot import %s: no room for temporary files in %s; set %s to a folder that has more",
			file->path, sqlite_file_temporary_directory(), temporary_variable());
	else if (error)
		message_error("cannot import %s: %s; check for room at the output and in TMPDIR",
			      file->path, strerror(-error));
	return error;
}

static int open_window(const struct trace_file *spool, struct window_files *window)
{
	const int directory = window_directory_open(AT_FDCWD, spool->path);
	const int error = directory < 0 ? directory : window_files_open(directory, window);

	if (directory >= 0)
		(void)close(directory);
	if (error)
		message_error("cannot open %s" WINDOW_DIRECTORY_SUFFIX
			      ", which has this flight recorder's events: %s; %s",
			      spool->path, strerror(-error),
			      error == -EMFILE ? "raise 'ulimit -n'" : "keep the two together");
	return error;
}

static int convert(const struct trace_file *spool, sqlite3 *db, struct progress *progress)
{
	const struct convert_progress reporter = progress_begin(progress);
	const int64_t window_length = window_length_of(spool->fd);
	struct window_files window = { .head = -1 };
	int error = window_length > 0 ? open_window(spool, &window) : 0;

	if (error)
		return error;
	if (window_length < 0)
		error = (int)window_length;
	else
		error = window_length ? convert_window(spool->fd, &window, db, &reporter)
				      : convert_spool(spool->fd, db, &reporter);
	window_files_close(&window);
	progress_erase(progress);
	if (error == -ENODATA)
		message_error("%s holds no events; %s", spool->path,
			      convert_spool_is_live(spool->fd) ? "wait for the recording to start"
							       : "remove it and record again");
	else if (error == -ECANCELED)
		message_info(
			"the recording is safe in %s; 'gtrace import %s' finishes converting it",
			spool->path, spool->path);
	else if (lacks_temporary_room(db, error))
		message_error(
			"cannot convert %s: no room for temporary files in %s; it is intact, so set %s to a folder that has more and run 'gtrace import %s'",
			spool->path, sqlite_file_temporary_directory(), temporary_variable(),
			spool->path);
	else if (error)
		message_error(
			"cannot convert %s: %s; it is intact, so run 'gtrace import %s -o FILE' with room at FILE and in TMPDIR",
			spool->path, strerror(-error), spool->path);
	return error;
}

int trace_file_convert(const struct trace_file *file, sqlite3 *db, struct progress *progress)
{
	/* Passing `ulimit -f` then fails the write, which gets its message. */
	(void)signal(SIGXFSZ, SIG_IGN);
	return file->kind == TRACE_FOREIGN ? import(file, db, progress)
					   : convert(file, db, progress);
}
