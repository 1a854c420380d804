#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "correlate/format.h"
#include "userspace/arguments.h"
#include "userspace/commands/commands.h"
#include "userspace/message.h"
#include "userspace/trace_output.h"

static const char usage[] =
	"usage: gtrace import FILE [-o FILE]\n"
	"\n"
	"Turns the spool that an interrupted recording left behind into a trace, then removes it.\n"
	"\n"
	"  -o, --output FILE   where to write (default: the spool's name without .spool)\n"
	"\n"
	"Example:\n"
	"  gtrace import gtrace.sqlite.spool\n";

static char *default_output(const char *spool)
{
	const char *const suffix = strrchr(spool, '.');

	if (suffix && suffix > spool && strcmp(suffix, SPOOL_SUFFIX) == 0)
		return strndup(spool, (size_t)(suffix - spool));
	return strdup(DEFAULT_TRACE);
}

static bool is_same_file(int fd, const char *path)
{
	struct stat opened;
	struct stat named;

	return fstat(fd, &opened) == 0 && stat(path, &named) == 0 &&
	       opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

static int import(const struct trace_file *file, const char *output)
{
	struct progress progress = { 0 };

	if (file->kind != TRACE_SPOOL)
		message_error("%s is a finished trace already; read it with 'gtrace report -i %s'",
			      file->path, file->path);
	else if (convert_spool_is_live(file->fd))
		message_error("%s is still being recorded; 'gtrace report -i %s' reads it as it is",
			      file->path, file->path);
	else if (!output)
		message_error("out of memory");
	else if (is_same_file(file->fd, output))
		message_error("%s is the spool itself; give -o another name", output);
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

	char *const derived = default_output(file.path);
	const int status = import(&file, output ? output : derived);

	free(derived);
	trace_file_close(&file);
	return status;
}
