#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "correlate/merge/merge.h"
#include "correlate/sqlite_file.h"
#include "userspace/arguments.h"
#include "userspace/commands/commands.h"
#include "userspace/message.h"
#include "userspace/report/units.h"
#include "userspace/trace_output.h"

#define RANK_DIGITS_MAX 9

/* clang-format off */
static const char usage[] =
	"usage: gtrace merge FILE.. [-o FILE]\n"
	"\n"
	"Joins the traces of a job's ranks or hosts into one timeline, aligned by the\n"
	"hosts' wall clocks. What several files have of one host counts once. A FILE may\n"
	"also be a spool, a PyTorch profile or an nsys export. None is changed.\n"
	"\n"
	"  -o, --output FILE   where to write (default " DEFAULT_TRACE ")\n"
	"  --rank-from-name    a file that has no rank, as from nsys, takes the last\n"
	"                      number in its name\n"
	"\n"
	"Examples:\n"
	"  mpirun gtrace record -- ./solver; gtrace merge gtrace.*.sqlite\n"
	"  gtrace merge rank*.pt.trace.json.gz -o job.sqlite\n"
	"  gtrace merge --rank-from-name report.*.sqlite -o job.sqlite\n";

static const char outcome_sql[] =
	"SELECT count(*), count(clock_matches), max(clock_error_ns),"
	"  sum(clock_error_ns IS NULL), (SELECT count(DISTINCT rank) FROM processes WHERE traced),"
	"  (SELECT min(path) || iif(count(*) > 1, printf(' and %d more', count(*) - 1), '')"
	"    FROM diagnostics JOIN inputs USING (input_id) WHERE code = 'merge-no-rank') "
	"FROM inputs";
/* clang-format on */

enum {
	FLAG_RANK_FROM_NAME = 256,
};

enum outcome {
	OUTCOME_FILES,
	OUTCOME_CHECKED,
	OUTCOME_ERROR,
	OUTCOME_UNCHECKED,
	OUTCOME_RANKS,
	OUTCOME_UNRANKED,
};

struct request {
	const char *output;
	bool takes_rank_from_name;
	struct merge_file *files;
	size_t count;
	struct progress progress;
};

/* Each file stays open until the end. If this fails, so does an opening, which says why. */
static void allow_many_files(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	(void)setrlimit(RLIMIT_NOFILE, &limit);
}

static int64_t rank_in_name(const char *path)
{
	const char *const slash = strrchr(path, '/');
	const char *const name = slash ? slash + 1 : path;
	const char *end = name + strlen(name);

	while (end > name && !isdigit((unsigned char)end[-1]))
		end--;

	const char *start = end;

	while (start > name && isdigit((unsigned char)start[-1]))
		start--;
	return start < end && end - start <= RANK_DIGITS_MAX ? strtoll(start, NULL, 10)
							     : MERGE_NO_RANK;
}

/* Returns a descriptor on a timeline that has no name, or a negative errno. */
static int convert_aside(const struct trace_file *file)
{
	struct progress progress = { 0 };
	sqlite3 *db = NULL;
	const int fd = sqlite_file_open_nameless(SQLITE_OPEN_READWRITE, &db);
	const int error = fd < 0 ? fd : trace_file_convert(file, db, &progress);

	if (fd < 0)
		message_error(
			"cannot convert %s: %s; check that TMPDIR is a folder that you can write to",
			file->path, strerror(-fd));
	/* All is committed, or else thrown away. */
	(void)sqlite3_close(db);
	if (error && fd >= 0)
		(void)close(fd);
	return error ?: fd;
}

static int open_file(struct request *request, const char *path)
{
	struct trace_file file;
	int fd = trace_file_open(path, &file);

	if (fd)
		return fd;
	fd = trace_output_spare(&file, request->output);
	if (!fd && file.kind == TRACE_TIMELINE) {
		fd = file.fd;
		file.fd = -1;
	} else if (!fd) {
		fd = convert_aside(&file);
	}
	trace_file_close(&file);
	if (fd < 0)
		return fd;
	request->files[request->count++] = (struct merge_file){
		path, fd, request->takes_rank_from_name ? rank_in_name(path) : MERGE_NO_RANK
	};
	return 0;
}

static void explain(const struct request *request, const struct merge_failure *failure, int error)
{
	const char *const path = failure->file ? failure->file->path : NULL;

	switch (failure->fault) {
	case MERGE_FAULT_OUTPUT:
		message_error("cannot write %s: %s; check for room there and in TMPDIR",
			      request->output, strerror(-error));
		break;
	case MERGE_FAULT_UNREADABLE:
		message_error("cannot read %s: %s; copy it again from its source, or leave it out",
			      path, error == -EBADMSG ? "it is damaged" : strerror(-error));
		break;
	case MERGE_FAULT_MERGED:
		message_error("%s is a merged trace; give the files that it was made of", path);
		break;
	case MERGE_FAULT_NO_WALL_CLOCK:
		message_error(
			"%s does not say when it was recorded, so it cannot be aligned; leave it out",
			path);
		break;
	case MERGE_FAULT_REPEATED:
		message_error("%s and %s are the same recording; give it once",
			      failure->other->path, path);
	}
}

static int fill(void *context, sqlite3 *db)
{
	struct request *const request = context;
	const struct convert_progress reporter = progress_begin(&request->progress);
	struct merge_failure failure;

	/* Passing `ulimit -f` then fails the write, which gets its message. */
	(void)signal(SIGXFSZ, SIG_IGN);

	const int error = merge_timelines(request->files, request->count, db, &reporter, &failure);

	progress_erase(&request->progress);
	if (error)
		explain(request, &failure, error);
	return error;
}

static void say_outcome(sqlite3_stmt *outcome)
{
	const int unchecked = sqlite3_column_int(outcome, OUTCOME_UNCHECKED);

	if (unchecked)
		message_info(
			"aligned by wall clock; for %d of %d files no collectives match, so the error is unknown",
			unchecked, sqlite3_column_int(outcome, OUTCOME_FILES));
	else if (sqlite3_column_int(outcome, OUTCOME_CHECKED))
		message_info("aligned by wall clock; matching collectives typically end %s apart",
			     units_duration(sqlite3_column_double(outcome, OUTCOME_ERROR)).text);
}

static void say_ranks(const struct request *request, sqlite3_stmt *outcome)
{
	const bool has_ranks = sqlite3_column_int(outcome, OUTCOME_RANKS);
	const char *const unranked =
		has_ranks ? (const char *)sqlite3_column_text(outcome, OUTCOME_UNRANKED)
			  : "any file";

	if (request->takes_rank_from_name && unranked)
		message_warning(
			"--rank-from-name: no rank for %s; to compare a file with the ranks, put its number last in its name",
			unranked);
	else if (!has_ranks)
		message_info("no file has a rank; if their names do, add --rank-from-name");
}

static void conclude(void *context, sqlite3 *db)
{
	sqlite3_stmt *outcome;

	if (sqlite3_prepare_v2(db, outcome_sql, -1, &outcome, NULL) != SQLITE_OK)
		return;
	if (sqlite3_step(outcome) == SQLITE_ROW) {
		say_outcome(outcome);
		say_ranks(context, outcome);
	}
	(void)sqlite3_finalize(outcome);
}

static int run(struct request *request, char **paths, size_t count)
{
	const struct trace_author author = { fill, conclude, request,
					     "choose another place with -o" };
	int error = trace_output_check(request->output);

	request->files = calloc(count, sizeof(*request->files));
	if (!request->files) {
		message_error("out of memory");
		return -ENOMEM;
	}
	allow_many_files();
	for (size_t i = 0; !error && i < count; i++)
		error = open_file(request, paths[i]);
	if (!error)
		error = trace_output_write(request->output, &author);
	for (size_t i = 0; i < request->count; i++)
		(void)close(request->files[i].fd);
	free(request->files);
	return error;
}

int command_merge(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "rank-from-name", no_argument, NULL, FLAG_RANK_FROM_NAME },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	struct request request = { .output = DEFAULT_TRACE };

	for (int option; (option = arguments_next(argc, argv, ":o:h", options)) != -1;) {
		if (option == '?')
			return EXIT_USAGE;
		if (option == 'h') {
			printf("%s", usage);
			return EXIT_SUCCESS;
		}
		if (option == 'o')
			request.output = optarg;
		request.takes_rank_from_name |= option == FLAG_RANK_FROM_NAME;
	}
	if (optind == argc) {
		message_error("merge takes the files to join; see 'gtrace merge --help'");
		return EXIT_USAGE;
	}
	return run(&request, argv + optind, (size_t)(argc - optind)) ? EXIT_FAILURE : EXIT_SUCCESS;
}
