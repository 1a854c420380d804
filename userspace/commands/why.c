#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "userspace/arguments.h"
#include "userspace/commands/commands.h"
#include "userspace/message.h"
#include "userspace/report/diagnostics.h"
#include "userspace/why/print.h"
#include "userspace/why/subjects.h"

/* clang-format off */
static const char help[] =
	"usage: gtrace why [FLAGS]\n"
	"\n"
	"Says why each GPU was idle, following each wait to its cause across threads and\n"
	"processes. With no GPU, it explains the wall time of the job's main thread.\n"
	"Among several ranks it first names the straggler.\n"
	"\n"
	"  -i, --input FILE    the trace (default " DEFAULT_TRACE ")\n"
	"  --gpu G             only this GPU\n"
	"  --pid PID,..        the main thread of these processes\n"
	"  --tid TID,..        these threads\n"
	"  --rank N,..         the GPUs of these ranks, or else their main threads\n"
	"  --host NAME,..      the same for the ranks on these hosts\n"
	"  --range NAME        the instances of an NVTX range, and why some were slow\n"
	"  --function NAME     the time in a native or Python function\n"
	"  --time A,B          only this stretch, as in 1.5s,2s or ,250ms\n"
	"  --format text|json\n"
	"\n"
	"With --range or --function, --pid, --tid, --rank and --host choose where\n"
	"to look.\n"
	"\n"
	"Examples:\n"
	"  gtrace why\n"
	"  gtrace why --function __next__ --time 10s,\n"
	"  gtrace why -i rank0.pt.trace.json.gz --format json\n";
/* clang-format on */

static const char import_lacks[] =
	"what woke each thread; 'gtrace record' would follow each wait to "
	"its cause, such as a file, a lock or a loader, with function and line";

/* As warnings, they are shown already. */
static const char lacks_sql[] =
	"SELECT DISTINCT message FROM diagnostics WHERE severity = 'info' AND code IN"
	" ('states-unavailable', 'syscalls-unavailable', 'stacks-unavailable', 'samples-off')";

enum {
	FLAG_GPU = FILTER_FLAG_LIMIT,
	FLAG_RANGE,
	FLAG_FUNCTION,
	FLAG_FORMAT,
};

struct request {
	const char *path;
	struct filter filter;
	struct question question;
	bool wants_json;
	bool wants_help;
};

static int refuse(const char *flag, const char *value, const char *remedy)
{
	message_error("%s: '%s' is not understood; give %s", flag, value, remedy);
	return -EINVAL;
}

static int parse_gpu(struct question *question, const char *value)
{
	char *end;

	question->has_gpu = true;
	question->gpu = strtoll(value, &end, 10);
	return end == value || *end || question->gpu < 0
		       ? refuse("--gpu", value, "a number from 'gtrace report gpus'")
		       : 0;
}

static int parse_flag(struct request *request, int flag, const char *value)
{
	switch (flag) {
	case 'i':
		request->path = value;
		return 0;
	case 'h':
		request->wants_help = true;
		return 0;
	case FLAG_GPU:
		return parse_gpu(&request->question, value);
	case FLAG_RANGE:
		request->question.range = value;
		return *value ? 0 : refuse("--range", value, "a name");
	case FLAG_FUNCTION:
		request->question.function = value;
		return *value ? 0 : refuse("--function", value, "a name");
	case FLAG_FORMAT:
		request->wants_json = strcmp(value, "json") == 0;
		return request->wants_json || strcmp(value, "text") == 0
			       ? 0
			       : refuse("--format", value, "text or json");
	default:
		return filter_parse(&request->filter, flag, value);
	}
}

static int parse(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "input", required_argument, NULL, 'i' },
		{ "help", no_argument, NULL, 'h' },
		{ "gpu", required_argument, NULL, FLAG_GPU },
		{ "pid", required_argument, NULL, FILTER_PID },
		{ "tid", required_argument, NULL, FILTER_TID },
		{ "rank", required_argument, NULL, FILTER_RANK },
		{ "host", required_argument, NULL, FILTER_HOST },
		{ "range", required_argument, NULL, FLAG_RANGE },
		{ "function", required_argument, NULL, FLAG_FUNCTION },
		{ "time", required_argument, NULL, FILTER_TIME },
		{ "format", required_argument, NULL, FLAG_FORMAT },
		{ 0 },
	};
	const struct question *const question = &request->question;

	for (int flag; (flag = arguments_next(argc, argv, ":i:h", options)) != -1;) {
		if (parse_flag(request, flag, optarg))
			return -EINVAL;
	}
	if (optind < argc)
		message_error("unexpected argument '%s'; give the trace as -i FILE", argv[optind]);
	else if (question->has_gpu + !!question->range + !!question->function > 1)
		message_error(
			"--gpu, --range and --function each choose what to explain; give one");
	else if (question->has_gpu && !filter_has_all_threads(&request->filter))
		message_error(
			"a GPU's idle time is of all its processes; leave out --pid, --tid, --rank and --host");
	else
		return 0;
	return -EINVAL;
}

static int say_lack(struct output *output, const char *lack)
{
	if (output)
		return output_paragraph(output, STYLE_FAINT, "Not recorded: %s.", lack);
	message_info("not recorded: %s", lack);
	return 0;
}

/* To `output`, or as messages if that is NULL. */
static int say_what_is_missing(struct inquiry *inquiry, struct output *output)
{
	if (inquiry->evidence.history.is_imported)
		return say_lack(output, import_lacks);

	sqlite3_stmt *const rows = store_select(&inquiry->store, lacks_sql, NULL, 0);
	int err = 0;

	while (!err && store_next(&inquiry->store, rows))
		err = say_lack(output, reader_text(rows, 0));
	return err ?: reader_check(inquiry->reader, inquiry->store.error);
}

static int print(struct inquiry *inquiry, bool wants_json)
{
	struct output output = output_open(!wants_json);
	int err = diagnostics_warn(inquiry->reader, wants_json ? NULL : &output);

	if (!err) {
		(wants_json ? print_why_json : print_why_text)(inquiry, &output);
		err = reader_check(inquiry->reader, inquiry->store.error);
	}
	output_flush(&output);
	if (!err)
		err = say_what_is_missing(inquiry, wants_json ? NULL : &output);
	output_close(&output);
	return err;
}

static int run(const struct request *request)
{
	struct reader *const reader = reader_open(request->path, &request->filter);
	struct inquiry inquiry;

	if (!reader)
		return EXIT_FAILURE;
	inquiry_open(&inquiry, reader);

	int err = subjects_answer(&inquiry, &request->question);

	if (!err)
		err = print(&inquiry, request->wants_json);
	inquiry_close(&inquiry);
	reader_close(reader);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_why(int argc, char **argv)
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
