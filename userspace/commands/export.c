#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "userspace/arguments.h"
#include "userspace/commands/commands.h"
#include "userspace/derived_file.h"
#include "userspace/export/export.h"
#include "userspace/export/gzip_stream.h"
#include "userspace/message.h"
#include "userspace/report/diagnostics.h"

struct request {
	const char *path;
	const char *output_path; /* NULL for stdout */
	const struct export_format *format;
	struct filter filter;
	struct export_options options;
	bool compresses;
	bool shows_interpreter;
	bool wants_help;
};

enum flag {
	FLAG_FORMAT = FILTER_FLAG_LIMIT,
	FLAG_GZIP,
	FLAG_OFF_CPU,
	FLAG_PER_THREAD,
	FLAG_INTERPRETER,
};

/* clang-format off */
static const char flags_help[] =
	"  -i, --input FILE    the trace (default " DEFAULT_TRACE ")\n"
	"  -o, --output FILE   where to write (default stdout)\n"
	"  --gzip              compress it, as a FILE that ends in .gz does\n"
	FILTER_HELP
	"  --interpreter       keep the Python interpreter's own frames in stacks\n"
	"\n"
	"For folded:\n"
	"  --off-cpu           the stacks that threads waited in, weighed in microseconds\n"
	"  --per-thread        keep threads of one name apart\n"
	"\n"
	"Examples:\n"
	"  gtrace export --format chrome -o timeline.json.gz\n"
	"  gtrace export --format chrome --time 500ms,2s > window.json\n"
	"  gtrace export --format folded | flamegraph.pl > cpu.svg\n"
	"  gtrace export --format folded --off-cpu -o waits.folded\n";
/* clang-format on */

static void print_help(void)
{
	printf("usage: gtrace export --format FORMAT [FLAGS]\n\n"
	       "Writes a trace for other tools. The formats:\n\n");
	for (const struct export_format *const *format = export_formats; *format; format++)
		printf("  %-19s %s\n", (*format)->name, (*format)->summary);
	printf("\n%s", flags_help);
}

static int parse_flag(struct request *request, int flag, const char *value)
{
	switch (flag) {
	case 'i':
		request->path = value;
		return 0;
	case 'o':
		request->output_path = strcmp(value, "-") == 0 ? NULL : value;
		return 0;
	case 'h':
		request->wants_help = true;
		return 0;
	case FLAG_GZIP:
		request->compresses = true;
		return 0;
	case FLAG_OFF_CPU:
		request->options.off_cpu = true;
		return 0;
	case FLAG_PER_THREAD:
		request->options.per_thread = true;
		return 0;
	case FLAG_INTERPRETER:
		request->shows_interpreter = true;
		return 0;
	case FLAG_FORMAT:
		request->format = export_format_find(value);
		if (request->format)
			return 0;
		message_error("--format: unknown format '%s'; 'gtrace export --help' lists them",
			      value);
		return -EINVAL;
	default:
		return filter_parse(&request->filter, flag, value);
	}
}

static int parse(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "input", required_argument, NULL, 'i' },
		{ "output", required_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		{ "format", required_argument, NULL, FLAG_FORMAT },
		{ "gzip", no_argument, NULL, FLAG_GZIP },
		{ "off-cpu", no_argument, NULL, FLAG_OFF_CPU },
		{ "per-thread", no_argument, NULL, FLAG_PER_THREAD },
		{ "interpreter", no_argument, NULL, FLAG_INTERPRETER },
		FILTER_OPTIONS,
		{ 0 },
	};
	int err = 0;

	for (int flag; !err && (flag = arguments_next(argc, argv, ":i:o:h", options)) != -1;)
		err = parse_flag(request, flag, optarg);
	if (err || request->wants_help)
		return err;
	if (optind < argc)
		message_error("unexpected argument '%s'; give the trace as -i FILE", argv[optind]);
	else if (!request->format)
		message_error("no format given; choose one, as in --format folded");
	else if (!request->format->takes_options &&
		 (request->options.off_cpu || request->options.per_thread))
		message_error(
			"%s: that has no meaning for %s; leave it out, or give --format folded",
			request->options.off_cpu ? "--off-cpu" : "--per-thread",
			request->format->name);
	else if (request->compresses && !request->output_path && isatty(STDOUT_FILENO))
		message_error("--gzip: that is of no use on a terminal; give a file with -o");
	else if (request->output_path)
		return derived_file_check(request->output_path, request->path);
	else
		return 0;
	return -EINVAL;
}

static bool wants_gzip(const struct request *request)
{
	const char *const suffix = request->output_path ? strrchr(request->output_path, '.') : NULL;

	return request->compresses || (suffix && strcmp(suffix, ".gz") == 0);
}

/* The caller checks the output. */
static int write_format(const struct request *request, struct reader *reader, struct output *output)
{
	if (!wants_gzip(request))
		return request->format->write(reader, &request->options, output);

	struct output plain = { gzip_stream_open(output->stream), .width = SIZE_MAX };

	if (!plain.stream) {
		message_error("out of memory");
		return -ENOMEM;
	}

	const int err = request->format->write(reader, &request->options, &plain);

	/* A failure here is also one of the output. */
	(void)fclose(plain.stream);
	return err;
}

static int write_file(const struct request *request, struct reader *reader)
{
	struct derived_file file;

	return derived_file_open(request->output_path, &file)
		       ?: derived_file_close(&file, write_format(request, reader, &file.output));
}

static int run(const struct request *request)
{
	struct reader *const reader = reader_open(request->path, &request->filter);
	struct output standard = output_open(false);

	if (!reader)
		return EXIT_FAILURE;
	if (request->shows_interpreter)
		reader_show_interpreter(reader);

	int err = diagnostics_warn(reader, NULL);

	if (!err)
		err = request->output_path ? write_file(request, reader)
					   : write_format(request, reader, &standard);
	reader_close(reader);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_export(int argc, char **argv)
{
	struct request request = { .path = DEFAULT_TRACE };
	int status = EXIT_SUCCESS;

	if (parse(argc, argv, &request))
		status = EXIT_USAGE;
	else if (request.wants_help)
		print_help();
	else
		status = run(&request);
	filter_release(&request.filter);
	return status;
}
