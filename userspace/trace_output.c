#include "userspace/trace_output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "correlate/sqlite_descriptor.h"
#include "correlate/window_files.h"
#include "userspace/commands/commands.h"
#include "userspace/message.h"
#include "userspace/safe_path.h"

#define PARTIAL_SUFFIX ".partial"
#define OLD_SUFFIX     ".old"
#define WARNINGS_SHOWN 8

#define CONVERSION_REMEDY "the recording is safe, so run 'gtrace import %s -o FILE'"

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
		"SELECT ifnull(min(path) || iif(count(DISTINCT path) > 1,"
		" ' and ' || (count(DISTINCT path) - 1) || ' more', '') || ': ', '')"
		" || message || coalesce(' (pid ' || min(pid) || iif(count(DISTINCT pid) > 1,"
		" ' and ' || (count(DISTINCT pid) - 1) || ' more', '') || ')', '')"
		" || coalesce(' (count: ' || sum(count) || ')', '')"
		" FROM diagnostics LEFT JOIN inputs USING (input_id) WHERE severity != 'info'"
		/* The recorder said that one when it started, in time to start again. */
		" AND code != 'kernel-unavailable' GROUP BY code, message";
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
		" (SELECT ', with no ' || group_concat(iif(code = 'no-cuda', 'CUDA', 'kernel events'), ' or ')"
		"  FROM (SELECT DISTINCT code FROM diagnostics WHERE code IN ('kernel-unavailable', 'no-cuda'))))"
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

/* All names are relative to one open directory, so that nobody can swap it for another midway. */
struct output {
	const char *path;
	int directory;
	const char *name;
	int fd;
	/* The file's name until it is whole, or else the link to it that /proc has. */
	bool is_nameless;
	char partial[NAME_MAX + 1];
};

static int cannot_write(const struct output *output, const struct trace_author *author, int error)
{
	message_error("cannot write %s: %s; %s", output->path, safe_path_strerror(error),
		      author->remedy);
	return error;
}

/* A kill leaves nothing of such a file. NFS cannot make one, and only /proc can give it a name. */
static bool create_nameless(struct output *output)
{
	output->fd = openat(output->directory, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
	if (output->fd < 0)
		return false;
	(void)snprintf(output->partial, sizeof(output->partial), "/proc/self/fd/%d", output->fd);
	output->is_nameless = faccessat(AT_FDCWD, output->partial, F_OK, AT_EACCESS) == 0;
	if (!output->is_nameless) {
		(void)close(output->fd);
		output->fd = -1;
	}
	return output->is_nameless;
}

static int create_partial(struct output *output)
{
	output->directory = safe_path_open_parent(output->path, &output->name);
	if (output->directory < 0)
		return output->directory;
	if (create_nameless(output))
		return 0;
	(void)snprintf(output->partial, sizeof(output->partial), "%s" PARTIAL_SUFFIX, output->name);
	/* A conversion that was killed leaves one behind. */
	if (unlinkat(output->directory, output->partial, 0) && errno != ENOENT)
		return -errno;
	output->fd = openat(output->directory, output->partial,
			    O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return output->fd < 0 ? -errno : 0;
}

static int move_into_place(const struct output *output)
{
	const int directory = output->directory;
	char old[NAME_MAX + 1];

	(void)snprintf(old, sizeof(old), "%s" OLD_SUFFIX, output->name);
	if (fsync(output->fd) && errno != EINVAL)
		return -errno;
	if (renameat(directory, output->name, directory, old) && errno != ENOENT)
		return -errno;

	const int result = output->is_nameless
				   ? linkat(AT_FDCWD, output->partial, directory, output->name,
					    AT_SYMLINK_FOLLOW)
				   : renameat(directory, output->partial, directory, output->name);

	return result ? -errno : 0;
}

/* Without this, a crash could keep the spool's removal and lose the trace's name. */
static int sync_directory(const struct output *output)
{
	const int fd = openat(output->directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	const int error = fd < 0 || fsync(fd) ? -errno : 0;

	if (fd >= 0)
		(void)close(fd);
	/* Any other error only says that this directory cannot be synced. */
	return error == -EIO || error == -ENOSPC || error == -EDQUOT ? error : 0;
}

static int fill(const struct output *output, sqlite3 *db, const struct trace_author *author)
{
	int error = author->fill(author->context, db);

	if (error)
		return error;
	error = move_into_place(output);
	if (!error)
		error = sync_directory(output);
	return error ? cannot_write(output, author, error) : 0;
}

static int write_trace(const struct output *output, const struct trace_author *author)
{
	sqlite3 *db;
	int error = sqlite_descriptor_open(output->fd, &db);

	error = error ? cannot_write(output, author, error) : fill(output, db, author);
	if (!error) {
		author->conclude(author->context, db);
		print_warnings(db);
		print_summary(db, output->path);
	}
	/* All is committed and synced, or else thrown away. */
	(void)sqlite3_close(db);
	if (error && !output->is_nameless)
		(void)unlinkat(output->directory, output->partial, 0);
	return error;
}

int trace_output_write(const char *path, const struct trace_author *author)
{
	struct output output = { .path = path, .fd = -1 };
	int error = create_partial(&output);

	error = error ? cannot_write(&output, author, error) : write_trace(&output, author);
	if (output.fd >= 0)
		(void)close(output.fd);
	if (output.directory >= 0)
		(void)close(output.directory);
	return error;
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

int trace_output_spare(const struct trace_file *source, const char *path)
{
	if (!names_source(source, path, "") && !names_source(source, path, PARTIAL_SUFFIX) &&
	    !names_source(source, path, OLD_SUFFIX))
		return 0;
	message_error("writing %s would replace %s itself; give -o another name", path,
		      source->path);
	return -EINVAL;
}

struct conversion {
	const struct trace_file *source;
	struct progress *progress;
};

static int convert(void *context, sqlite3 *db)
{
	const struct conversion *const conversion = context;

	return trace_file_convert(conversion->source, db, conversion->progress);
}

static void remove_spool(void *context, sqlite3 *db)
{
	const struct trace_file *const spool = ((struct conversion *)context)->source;

	(void)db;
	if (spool->kind != TRACE_SPOOL)
		return;

	const int error = safe_path_unlink(spool->path);

	if (error)
		message_warning("cannot remove %s: %s; it is no longer needed", spool->path,
				safe_path_strerror(error));
	else if (window_length_of(spool->fd) > 0)
		trace_file_remove_window(spool);
}

int trace_output_publish(const struct trace_file *source, const char *path,
			 struct progress *progress)
{
	struct conversion conversion = { source, progress };
	char remedy[PATH_MAX + sizeof(CONVERSION_REMEDY)];
	const struct trace_author author = { convert, remove_spool, &conversion, remedy };
	const int error = trace_output_check(path) ?: trace_output_spare(source, path);

	(void)snprintf(remedy, sizeof(remedy), CONVERSION_REMEDY, source->path);
	return error ?: trace_output_write(path, &author);
}
