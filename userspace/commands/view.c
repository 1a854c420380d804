#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/arguments.h"
#include "userspace/commands/commands.h"
#include "userspace/derived_file.h"
#include "userspace/message.h"
#include "userspace/report/diagnostics.h"
#include "userspace/report/units.h"
#include "userspace/view/page.h"

#define USUAL_EVENTS_MAX   1000000
#define LARGE_TRACE_EVENTS 2000000

/* Many mail servers take no more, and a browser begins to labour. */
#define LARGE_PAGE_BYTES 30000000

/* clang-format off */
static const char help[] =
	"usage: gtrace view [FLAGS]\n"
	"\n"
	"Writes one HTML file that works offline: the stalls and their causes, a timeline,\n"
	"flame graphs and every report. Prints the file's name.\n"
	"\n"
	"  -i, --input FILE    the trace (default " DEFAULT_TRACE ")\n"
	"  -o, --output FILE   the page (default the trace's name with .html; - for stdout)\n"
	FILTER_HELP
	"  --max-events N      beyond this, merge short events away from the worst stalls\n"
	"                      (default " AS_TEXT(USUAL_EVENTS_MAX) ", and no limit with --time)\n"
	"  --interpreter       keep the Python interpreter's own frames in stacks\n"
	"\n"
	"Examples:\n"
	"  gtrace view                                 writes gtrace.html\n"
	"  gtrace view --time 41s,42s -o step.html     every event of one second\n"
	"  xdg-open \"$(gtrace view -i rank0.pt.trace.json.gz)\"\n";
/* clang-format on */

enum flag {
	FLAG_MAX_EVENTS = FILTER_FLAG_LIMIT,
	FLAG_INTERPRETER,
};

struct request {
	const char *path;
	const char *output_path;
	char usual_output_path[NAME_MAX + 1];
	struct filter filter;
	unsigned int events_max;
	bool shows_interpreter;
	bool wants_help;
};

static int parse_flag(struct request *request, int flag, const char *value)
{
	switch (flag) {
	case 'i':
		request->path = value;
		return 0;
	case 'o':
		request->output_path = value;
		return 0;
	case 'h':
		request->wants_help = true;
		return 0;
	case FLAG_MAX_EVENTS:
		return arguments_count("--max-events", value, INT_MAX, &request->events_max);
	case FLAG_INTERPRETER:
		request->shows_interpreter = true;
		return 0;
	default:
		return filter_parse(&request->filter, flag, value);
	}
}

/* In the working directory, since a trace's own may be read-only. */
static const char *name_after_trace(struct request *request)
{
	static const char *const endings[] = { ".gz", ".spool", ".sqlite", ".json" };
	const char *const name = place_file_name(request->path);
	size_t length = strlen(name);

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		const size_t ending = strlen(endings[i]);

		if (length > ending && strncmp(name + length - ending, endings[i], ending) == 0)
			length -= ending;
	}
	(void)snprintf(request->usual_output_path, sizeof(request->usual_output_path), "%.*s.html",
		       (int)MIN(length, NAME_MAX - strlen(".html")), name);
	return request->usual_output_path;
}

static int parse(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "input", required_argument, NULL, 'i' },
		{ "output", required_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		{ "max-events", required_argument, NULL, FLAG_MAX_EVENTS },
		{ "interpreter", no_argument, NULL, FLAG_INTERPRETER },
		FILTER_OPTIONS,
		{ 0 },
	};
	int err = 0;

	for (int flag; !err && (flag = arguments_next(argc, argv, ":i:o:h", options)) != -1;)
		err = parse_flag(request, flag, optarg);
	if (err || request->wants_help)
		return err;
	if (!request->output_path)
		request->output_path = name_after_trace(request);
	if (optind < argc) {
		message_error("unexpected argument '%s'; give the trace as -i FILE", argv[optind]);
		return -EINVAL;
	}
	return derived_file_check(request->output_path, request->path);
}

static int write_file(const char *path, const struct page *page)
{
	struct derived_file file;
	const int err = derived_file_open(path, &file);

	if (err)
		return err;
	(void)fwrite(page->html, 1, page->size, file.output.stream);
	return derived_file_close(&file, 0);
}

static int deliver(const char *path, const struct page *page)
{
	if (strcmp(path, "-") == 0) {
		(void)fwrite(page->html, 1, page->size, stdout);
		return 0;
	}

	struct output names = output_open(false);

	return write_file(path, page) ?: output_paragraph(&names, STYLE_PLAIN, "%s", path);
}

static void describe(const struct request *request, const struct page *page)
{
	const struct filter *const filter = &request->filter;

	if (!page->event_count && !(filter_has_all_threads(filter) && filter_has_all_time(filter)))
		message_info("no events match the filter; widen %s", filter_flags_given(filter));
	if (page->item_count < page->event_count)
		message_info("short events are merged, to fit %s into %s; %s",
			     units_count((int64_t)page->event_count).text,
			     units_count((int64_t)page->item_count).text,
			     filter_has_all_time(filter)
				     ? "--time A,B gives any stretch whole"
				     : "without --max-events this stretch is whole");
	if (page->size > LARGE_PAGE_BYTES)
		message_warning(
			"the page has %s and will be slow to open; narrow --time, or give --max-events",
			units_bytes((double)page->size).text);
}

static size_t events_max(const struct request *request)
{
	if (request->events_max)
		return request->events_max;
	return filter_has_all_time(&request->filter) ? USUAL_EVENTS_MAX : SIZE_MAX;
}

/* Takes the events to be spread evenly, since counting those of --time would itself take long. */
static int warn_of_delay(struct reader *reader)
{
	sqlite3_stmt *const query = reader_prepare(
		reader,
		"SELECT 1 FROM meta AS events, meta AS duration "
		"WHERE events.key = 'events' AND duration.key = 'duration_ns'"
		"  AND 1.0 * events.value * window_ns(0, duration.value) / duration.value > %d",
		LARGE_TRACE_EVENTS);
	const int is_large = reader_run(reader, query);

	if (is_large > 0)
		message_info("reading a large trace; allow a few seconds for each million events");
	return MIN(is_large, 0);
}

static int run(const struct request *request)
{
	struct reader *const reader = reader_open(request->path, &request->filter);
	struct page page = { 0 };

	if (!reader)
		return EXIT_FAILURE;
	if (request->shows_interpreter)
		reader_show_interpreter(reader);

	int err = diagnostics_warn(reader, NULL) ?: warn_of_delay(reader);

	/* Made in memory, so that a trace that cannot be read leaves the earlier page. */
	if (!err)
		err = page_make(&page, reader, events_max(request));
	if (!err)
		err = deliver(request->output_path, &page);
	if (!err)
		describe(request, &page);
	free(page.html);
	reader_close(reader);
	return err ? EXIT_FAILURE : EXIT_SUCCESS;
}

int command_view(int argc, char **argv)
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
