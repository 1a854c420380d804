#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/format.h"
#include "correlate/macros.h"
#include "userspace/arguments.h"
#include "userspace/commands/commands.h"
#include "userspace/message.h"
#include "userspace/trace_output.h"

#define IMPORTED_SUFFIX ".gtrace.sqlite"

/* clang-format off */
static const char usage[] =
	"usage: gtrace import FILE [-o FILE]\n"
	"\n"
	"Makes a trace of an Nsight Systems SQLite export or a PyTorch profiler trace,\n"
	"gzipped or not, which is left as it is. Or finishes the spool that an\n"
	"interrupted recording left behind, and removes it.\n"
	"\n"
	"  -o, --output FILE   where to write (default NAME" IMPORTED_SUFFIX " in this\n"
	"                      directory, or the spool's name without .spool)\n"
	"\n"
	"Examples:\n"
	"  gtrace import report1.sqlite\n"
	"  gtrace import rank0.pt.trace.json.gz -o rank0.sqlite\n"
	"  gtrace import gtrace.sqlite.spool\n";
/* clang-format on */

/* The length of a name without the suffix, if it has that and something before it. */
static size_t without(const char *name, size_t length, const char *suffix)
{
	const size_t size = strlen(suffix);

	return length > size && memcmp(name + length - size, suffix, size) == 0 ? length - size
										: length;
}

static char *name_for_spool(const char *path)
{
	const size_t length = without(path, strlen(path), SPOOL_SUFFIX);

	return path[length] ? strndup(path, length) : strdup(DEFAULT_TRACE);
}

/* Not beside the source, whose directory is often someone else's. */
static char *name_for_foreign(const char *path)
{
	static const char *const suffixes[] = { ".gz", ".sqlite", ".json", ".trace", ".pt" };
	const char *const slash = strrchr(path, '/');
	const char *const name = slash ? slash + 1 : path;
	size_t length = strlen(name);
	char *output;

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		length = without(name, length, suffixes[i]);
	return asprintf(&output, "%.*s" IMPORTED_SUFFIX, (int)length, name) < 0 ? NULL : output;
}

static int import(const struct trace_file *file, const char *output)
{
	struct progress progress = { 0 };

	if (file->kind == TRACE_TIMELINE)
		message_error("%s is a finished trace already; read it with 'gtrace report -i %s'",
			      file->path, file->path);
	else if (file->kind == TRACE_SPOOL && convert_spool_is_live(file->fd))
		message_error("%s is still being recorded; 'gtrace report -i %s' reads it as it is",
			      file->path, file->path);
	else if (!output)
		message_error("out of memory");
	else if (trace_output_publish(file, output, &progress) == 0)
		return EXIT_SUCCESS;
	return EXIT_FAILURE;
}

int command_import(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const char *output = NULL;
	struct trace_file file;

	for (int option; (option = arguments_next(argc, argv, ":o:h", options)) != -1;) {
		if (option == '?')
			return EXIT_USAGE;
		if (option == 'h') {
			printf("%s", usage);
			return EXIT_SUCCESS;
		}
		output = optarg;
	}
	if (optind != argc - 1) {
		message_error("import takes one file; see 'gtrace import --help'");
		return EXIT_USAGE;
	}
	if (trace_file_open(argv[optind], &file))
		return EXIT_FAILURE;

	char *const derived =
		file.kind == TRACE_SPOOL ? name_for_spool(file.path) : name_for_foreign(file.path);
	const int status = import(&file, output ? output : derived);

	free(derived);
	trace_file_close(&file);
	return status;
}
