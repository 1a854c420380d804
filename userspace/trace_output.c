#include "userspace/trace_output.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "correlate/sqlite_descriptor.h"
#include "correlate/window_files.h"
#include "userspace/commands/commands.h"
#include "userspace/message.h"
#include "userspace/safe_path.h"
#include "userspace/staged_file.h"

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
		"  FROM (SELECT DISTINCT code FROM diagnostics WHERE code = 'no-cuda'"
		"   OR code = 'kernel-unavailable' AND severity != 'info')))"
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

static int cannot_write(const char *path, const struct trace_author *author, int error)
{
	message_error("cannot write %s: %s; %s", path, safe_path_strerror(error), author->remedy);
	return error;
}

static int fill(const char *path, struct staged_file *file, sqlite3 *db,
		const struct trace_author *author)
{
	int error = author->fill(author->context, db);

	if (error)
		return error;
	error = staged_file_publish(file, OLD_SUFFIX);
	return error ? cannot_write(path, author, error) : 0;
}

static int write_trace(const char *path, struct staged_file *file,
		       const struct trace_author *author)
{
	sqlite3 *db;
	int error = sqlite_descriptor_open(file->fd, &db);

	error = error ? cannot_write(path, author, error) : fill(path, file, db, author);
	if (!error) {
		author->conclude(author->context, db);
		print_warnings(db);
		print_summary(db, path);
	}
	/* All is committed and synced, or else thrown away. */
	(void)sqlite3_close(db);
	return error;
}

int trace_output_write(const char *path, const struct trace_author *author)
{
	struct staged_file file;
	int error = staged_file_open(path, &file);

	error = error ? cannot_write(path, author, error) : write_trace(path, &file, author);
	staged_file_close(&file);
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
