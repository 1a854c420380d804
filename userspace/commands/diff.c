#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "userspace/arguments.h"
#include "userspace/commands/commands.h"
#include "userspace/diff/doubts.h"
#include "userspace/diff/print.h"
#include "userspace/diff/verdict.h"
#include "userspace/message.h"

#define EXIT_REGRESSION 3
#define EXIT_UNDECIDED  4

#define GATE_PERCENT_MAX 1e6

static int (*const printers[])(const struct comparison *comparison) = {
	[FORMAT_TEXT] = print_diff_text,
	[FORMAT_CSV] = print_diff_csv,
	[FORMAT_JSON] = print_diff_json,
};

struct request {
	struct comparison comparison;
	enum table_format format;
	bool wants_help;
};

enum flag {
	FLAG_FAIL_ABOVE = FILTER_FLAG_LIMIT,
	FLAG_NOISE_FLOOR,
	FLAG_IGNORE,
	FLAG_PER,
	FLAG_NAMES,
	FLAG_FORMAT,
};

/* clang-format off */
static const char flags_help[] =
	"  --fail-above N%     exit 3 if B is over N% slower in a row of the TABLEs, by\n"
	"                      default run, kernels, memops and nvtx; exit 4 if the\n"
	"                      traces cannot tell\n"
	"  --noise-floor T     a change in total time of less than T is none\n"
	"  --ignore CODE,..    let the gate pass in spite of these warnings\n"
	"  --per RANGE         scale B to as many of this NVTX range as A has\n"
	FILTER_HELP
	"  --names full|base   base joins kernels that differ only in scope or types\n"
	"  --format text|csv|json\n"
	"\n"
	"Examples:\n"
	"  gtrace diff gtrace.sqlite.old gtrace.sqlite    the last two recordings\n"
	"  gtrace diff main.sqlite new.sqlite --fail-above 5%\n"
	"  gtrace diff main.sqlite new.sqlite kernels --format csv\n"
	"  gtrace diff main.sqlite new.sqlite --per step --time 500ms,\n";
/* clang-format on */

static void print_help(void)
{
	printf("usage: gtrace diff A B [TABLE..] [FLAGS]\n\n"
	       "Says what is slower or faster in trace B than in trace A. With no TABLE, text\n"
	       "shows the largest changes in each.\n\n");
	for (const struct topic *topic = topics; topic < topics + TOPICS; topic++)
		printf("  %-19s %s\n", topic->report.name, topic->report.title);
	printf("\n%s", flags_help);
}

static int refuse(const char *flag, const char *value, const char *remedy)
{
	message_error("%s: '%s' is not understood; give %s", flag, value, remedy);
	return -EINVAL;
}

/* A bare 0.05 could mean either 5% or 0.05%. */
static int parse_gate(struct comparison *comparison, const char *value)
{
	char *end;
	const double percent = strtod(value, &end);

	comparison->has_gate = true;
	comparison->gate_percent = percent;
	return end > value && strcmp(end, "%") == 0 && percent >= 0 && percent <= GATE_PERCENT_MAX
		       ? 0
		       : refuse("--fail-above", value, "a percentage with its sign, as in 5%");
}

static int parse_flag(struct request *request, int flag, const char *value)
{
	struct comparison *const comparison = &request->comparison;

	switch (flag) {
	case 'h':
		request->wants_help = true;
		return 0;
	case FLAG_FAIL_ABOVE:
		return parse_gate(comparison, value);
	case FLAG_NOISE_FLOOR:
		comparison->has_floor = true;
		return arguments_duration("--noise-floor", value, 0, &comparison->floor_ns);
	case FLAG_IGNORE:
		if (comparison->ignored)
			return refuse("--ignore", value,
				      "the flag once, with commas between codes");
		comparison->ignored = value;
		return 0;
	case FLAG_PER:
		comparison->per = value;
		return *value ? 0 : refuse("--per", value, "the name of a range");
	case FLAG_NAMES:
		comparison->base_names = strcmp(value, "base") == 0;
		return comparison->base_names || strcmp(value, "full") == 0
			       ? 0
			       : refuse("--names", value, "full or base");
	case FLAG_FORMAT:
		return arguments_format(value, &request->format);
	default:
		return filter_parse(&comparison->filter, flag, value);
	}
}

static int parse_operands(struct comparison *comparison, int count, char **operands)
{
	if (count < SIDES) {
		message_error("diff takes two traces; give the earlier and then the later");
		return -EINVAL;
	}
	comparison->paths[SIDE_A] = operands[SIDE_A];
	comparison->paths[SIDE_B] = operands[SIDE_B];
	for (int i = SIDES; i < count; i++) {
		const struct topic *const topic = topic_find(operands[i]);

		if (!topic) {
			message_error(
				"unknown table '%s'; give two traces, and then tables that 'gtrace diff --help' lists",
				operands[i]);
			return -EINVAL;
		}
		comparison->is_named[topic - topics] = true;
	}
	return 0;
}

static int parse(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "help", no_argument, NULL, 'h' },
		{ "fail-above", required_argument, NULL, FLAG_FAIL_ABOVE },
		{ "noise-floor", required_argument, NULL, FLAG_NOISE_FLOOR },
		{ "ignore", required_argument, NULL, FLAG_IGNORE },
		{ "per", required_argument, NULL, FLAG_PER },
		{ "names", required_argument, NULL, FLAG_NAMES },
		{ "format", required_argument, NULL, FLAG_FORMAT },
		FILTER_OPTIONS,
		{ 0 },
	};
	int err = 0;

	for (int flag; !err && (flag = arguments_next(argc, argv, ":h", options)) != -1;)
		err = parse_flag(request, flag, optarg);
	if (err || request->wants_help)
		return err;
	return parse_operands(&request->comparison, argc - optind, argv + optind);
}

static int run(struct request *request)
{
	struct comparison *const comparison = &request->comparison;
	int result = comparison_make(comparison);

	if (!result)
		result = printers[request->format](comparison);
	if (!result)
		result = doubts_warn(comparison);
	if (!result && comparison->has_gate)
		result = verdict_give(comparison);
	comparison_close(comparison);
	if (result == VERDICT_REGRESSED)
		return EXIT_REGRESSION;
	if (result == VERDICT_UNDECIDED)
		return EXIT_UNDECIDED;
	return result == VERDICT_PASSED ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_diff(int argc, char **argv)
{
	struct request request = { .format = FORMAT_TEXT };
	int status = EXIT_SUCCESS;

	if (parse(argc, argv, &request))
		status = EXIT_USAGE;
	else if (request.wants_help)
		print_help();
	else
		status = run(&request);
	filter_release(&request.comparison.filter);
	return status;
}
