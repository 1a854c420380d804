#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "userspace/arguments.h"
#include "userspace/commands/commands.h"
#include "userspace/message.h"
#include "userspace/report/listing.h"

/* clang-format off */
static const char help[] =
	"usage: gtrace script [FLAGS]\n"
	"\n"
	"Lists a trace's events in time order: seconds since the start, thread name,\n"
	"pid/tid, event, duration and details.\n"
	"\n"
	"  -i, --input FILE    the trace (default " DEFAULT_TRACE ")\n"
	FILTER_HELP
	"\n"
	"Examples:\n"
	"  gtrace script --tid 4242 --time 1.5s,1.6s\n"
	"  gtrace script | grep ENOENT\n";
/* clang-format on */

struct request {
	const char *path;
	struct filter filter;
	bool wants_help;
};

static int parse(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "input", required_argument, NULL, 'i' },
		{ "help", no_argument, NULL, 'h' },
		FILTER_OPTIONS,
		{ 0 },
	};

	for (int flag; (flag = arguments_next(argc, argv, ":i:h", options)) != -1;) {
		if (flag == 'i')
			request->path = optarg;
		else if (flag == 'h')
			request->wants_help = true;
		else if (filter_parse(&request->filter, flag, optarg))
			return -EINVAL;
	}
	if (optind == argc)
		return 0;
	message_error("unexpected argument '%s'; give the trace as -i FILE", argv[optind]);
	return -EINVAL;
}

static int run(const struct request *request)
{
	struct reader *const reader = reader_open(request->path, &request->filter);

	if (!reader)
		return EXIT_FAILURE;

	struct output output = output_open(true);
	const int err = listing_print(reader, &output);

	output_close(&output);
	reader_close(reader);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_script(int argc, char **argv)
{
	struct request request = { .path = DEFAULT_TRACE };
	int status = EXIT_SUCCESS;

	if (parse(argc, argv, &request))
		status = EXIT_USAGE;
	else if (request.wants_help)
		printf("%s", help);
	else
		status = run(&request);
	filter_release(&request.filter);
	return status;
}
