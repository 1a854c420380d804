#include "userspace/trace_output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "userspace/commands/commands.h"
#include "userspace/message.h"

#define PARTIAL_SUFFIX ".partial"
#define OLD_SUFFIX     ".old"
#define WARNINGS_SHOWN 8

int trace_output_check(const char *path)
{
	const char *const slash = strrchr(path, '/');
	const char *const name = slash ? slash + 1 : path;
	struct stat status;

	if (!*name || (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))) {
		message_error("'%s' is not a regular file; give -o the name of one", path);
		return -EINVAL;
	}
	/* Better now than after hours of recording. */
	if (strlen(name) + sizeof(PARTIAL_SUFFIX) > NAME_MAX ||
	    strlen(path) + sizeof(PARTIAL_SUFFIX) > PATH_MAX) {
		message_error("the output's name is too long; give -o a shorter one");
		return -ENAMETOOLONG;
	}
	return 0;
}

static void print_warnings(sqlite3 *db)
{
	static const char sql[] =
		"SELECT message || coalesce(' (pid ' || min(pid) || iif(count(DISTINCT pid) > 1,"
		" ' and ' || (count(DISTINCT pid) - 1) || ' more', '') || ')', '')"
		" || coalesce(' (count: ' || sum(count) || ')', '')"
		" FROM diagnostics WHERE severity != 'info' GROUP BY code, message";
	sqlite3_stmt *query;
	int count = 0;

	if (sqlite3_prepare_v2(db, sql, -1, &query, NULL) != SQLITE_OK)
		return;
	while (sqlite3_step(query) == SQLITE_ROW) {
		const char *const line = (const char *)sqlite3_column_text(query, 0);

		if (line && ++count <= WARNINGS_SHOWN)
			message_warning("%s", line);
	}
	if (count > WARNINGS_SHOWN)
		message_warning("and %d more, in the trace's diagnostics", count - WARNINGS_SHOWN);
	(void)sqlite3_finalize(query);
}

static void print_summary(sqlite3 *db, const char *path)
{
	static const char sql[] =
		"SELECT printf('%,d events of %,d process%s over %.2f s%s',"
		" (SELECT value FROM meta WHERE key = 'events'), count(*), iif(count(*) = 1, '', 'es'),"
		" (SELECT value FROM meta WHERE key = 'duration_ns') / 1e9,"
		" (SELECT ', with no CUDA' FROM diagnostics WHERE code = 'no-cuda'))"
		" FROM processes WHERE traced";
	const bool is_default = strcmp(path, DEFAULT_TRACE) == 0;
	sqlite3_stmt *query;

	if (sqlite3_prepare_v2(db, sql, -1, &query, NULL) != SQLITE_OK)
		return;
	if (sqlite3_step(query) == SQLITE_ROW && sqlite3_column_text(query, 0))
		message_info("wrote %s: %s; see 'gtrace report%s%s'", path,
			     (const char *)sqlite3_column_text(query, 0), is_default ? "" : " -i ",
			     is_default ? "" : path);
	(void)sqlite3_finalize(query);
}

static int cannot_write(const char *path, const struct trace_file *source)
{
	const int error = errno;

	message_error(
		"cannot write %s: %s; the recording is safe, so run 'gtrace import %s -o FILE'",
		path, strerror(error), source->path);
	return -error;
}

/* Without this, a crash could keep the spool's removal and lose the trace's name. */
static void sync_directory_of(const char *path)
{
	char copy[PATH_MAX];

	(void)snprintf(copy, sizeof(copy), "%s", path);

	const int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	/* Not every file system allows it, and the trace is in place regardless. */
	if (fd >= 0) {
		(void)fsync(fd);
		(void)close(fd);
	}
}

static int move_into_place(int fd, const char *partial, const char *path)
{
	char old[PATH_MAX];

	(void)snprintf(old, sizeof(old), "%s" OLD_SUFFIX, path);
	if (fsync(fd) && errno != EINVAL)
		return -1;
	if (rename(path, old) && errno != ENOENT)
		return -1;
	return rename(partial, path);
}

/* Whether `path` and `suffix` together name the source. */
static bool names_source(const struct trace_file *source, const char *path, const char *suffix)
{
	char name[PATH_MAX];
	struct stat opened;
	struct stat named;

	(void)snprintf(name, sizeof(name), "%s%s", path, suffix);
	return fstat(source->fd, &opened) == 0 && stat(name, &named) == 0 &&
	       opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

int trace_output_publish(const struct trace_file *source, const char *path,
			 struct progress *progress)
{
	char partial[PATH_MAX];
	int error = trace_output_check(path);

	if (error)
		return error;
	if (names_source(source, path, "") || names_source(source, path, PARTIAL_SUFFIX) ||
	    names_source(source, path, OLD_SUFFIX)) {
		message_error("writing %s would replace %s itself; give -o another name", path,
			      source->path);
		return -EINVAL;
	}
	(void)snprintf(partial, sizeof(partial), "%s" PARTIAL_SUFFIX, path);
	/* A conversion that was killed leaves one behind. */
	if (unlink(partial) && errno != ENOENT)
		return cannot_write(partial, source);

	const int fd = open(partial, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return cannot_write(partial, source);

	sqlite3 *const db = trace_file_connect(partial, SQLITE_OPEN_READWRITE);

	error = db ? trace_file_convert(source, db, progress) : -EIO;
	if (!error && move_into_place(fd, partial, path))
		error = cannot_write(path, source);
	if (!error) {
		sync_directory_of(path);
		if (source->kind == TRACE_SPOOL && unlink(source->path))
			message_warning("cannot remove %s: %s; it is no longer needed",
					source->path, strerror(errno));
		print_warnings(db);
		print_summary(db, path);
	}
	/* All is committed and synced, or else thrown away. */
	(void)sqlite3_close(db);
	(void)close(fd);
	if (error)
		(void)unlink(partial);
	return error;
}
