#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/arguments.h"
#include "userspace/commands/commands.h"
#include "userspace/message.h"
#include "userspace/report/diagnostics.h"
#include "userspace/report/overview.h"
#include "userspace/report/render.h"
#include "userspace/report/sort.h"

static int (*const renderers[])(struct output *output, struct table *const *tables) = {
	[FORMAT_TEXT] = render_text,
	[FORMAT_CSV] = render_csv,
	[FORMAT_JSON] = render_json,
};

struct request {
	const char *path;
	const struct report *named[REPORTS_MAX]; /* ends with NULL */
	enum table_format format;
	struct filter filter;
	struct table_options table;
	bool shows_interpreter;
	bool wants_help;
};

enum flag {
	FLAG_PER_THREAD = FILTER_FLAG_LIMIT,
	FLAG_NAMES,
	FLAG_PERCENT_LIMIT,
	FLAG_FORMAT,
	FLAG_CHILDREN,
	FLAG_NO_CHILDREN,
	FLAG_INTERPRETER,
};

/* clang-format off */
static const char flags_help[] =
	"  -i, --input FILE    the trace (default " DEFAULT_TRACE ")\n"
	FILTER_HELP
	"  --per-thread        a row for each thread and name\n"
	"  --names full|base   base joins kernels that differ only in scope or types\n"
	"  -s, --sort KEY,..   sort by these columns, each with :asc or :desc if need be;\n"
	"                      cpu and offcpu group by comm, pid, tid, dso, sym, srcline\n"
	"  -g, --call-graph    the callers behind cpu, offcpu, osrt, locks and cuda-api\n"
	"  --children          in cpu and offcpu, count callees too; -g then shows them\n"
	"  --no-children       the default; accepted, as in perf\n"
	"  --interpreter       keep the Python interpreter's own frames in stacks\n"
	"  --percent-limit N   leave out rows with less than N% of the report's total\n"
	"  --format text|csv|json\n"
	"\n"
	"Examples:\n"
	"  gtrace report                               start here\n"
	"  gtrace report cpu -g --percent-limit 2      hot functions and their callers\n"
	"  gtrace report cpu -s sym,srcline            hot lines\n"
	"  gtrace report osrt -g --per-thread          what each thread waited in\n"
	"  gtrace report syscalls --comm cc1 -s count  the compiler's commonest calls\n"
	"  gtrace report sched -s runnable             who waited longest for a CPU\n"
	"  gtrace report kernels nvtx --time 10s,      leave out the warm-up\n"
	"  gtrace report --format json > run.json      every report, for a script\n";
/* clang-format on */

static void print_help(void)
{
	printf("usage: gtrace report [REPORT..] [FLAGS]\n\n"
	       "Summarises a trace. With no REPORT, text is an overview, and CSV and JSON hold\n"
	       "every report.\n\n");
	for (const struct report *const *report = reports; *report; report++)
		printf("  %-19s %s\n", (*report)->name, (*report)->title);
	printf("\n%s", flags_help);
}

static int parse_names(struct request *request, const char *value)
{
	request->table.base_names = strcmp(value, "base") == 0;
	if (request->table.base_names || strcmp(value, "full") == 0)
		return 0;
	message_error("--names: unknown style '%s'; use full or base", value);
	return -EINVAL;
}

static int parse_percent_limit(struct request *request, const char *value)
{
	char *end;
	const double limit = strtod(value, &end);

	if (end > value && (!*end || strcmp(end, "%") == 0) && limit >= 0 && limit <= 100) {
		request->table.percent_limit = limit;
		return 0;
	}
	message_error("--percent-limit: '%s' is not a percentage; give a number from 0 to 100",
		      value);
	return -EINVAL;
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
	case 's':
		request->table.sort = value;
		return 0;
	case 'g':
		request->table.stacks = true;
		return 0;
	case FLAG_CHILDREN:
	case FLAG_NO_CHILDREN:
		request->table.children = flag == FLAG_CHILDREN;
		return 0;
	case FLAG_INTERPRETER:
		request->shows_interpreter = true;
		return 0;
	case FLAG_PER_THREAD:
		request->table.per_thread = true;
		return 0;
	case FLAG_NAMES:
		return parse_names(request, value);
	case FLAG_PERCENT_LIMIT:
		return parse_percent_limit(request, value);
	case FLAG_FORMAT:
		return arguments_format(value, &request->format);
	default:
		return filter_parse(&request->filter, flag, value);
	}
}

static int parse_report_name(struct request *request, const char *name)
{
	const struct report *const report = report_find(name);
	const struct report **slot = request->named;

	if (!report) {
		message_error("unknown report '%s'; %s", name,
			      access(name, F_OK) == 0 ? "give a trace as -i FILE"
						      : "'gtrace report --help' lists them");
		return -EINVAL;
	}
	while (*slot && *slot != report)
		slot++;
	*slot = report;
	return 0;
}

static bool wants_overview(const struct request *request)
{
	return !request->named[0] && request->format == FORMAT_TEXT;
}

static const struct report *const *chosen_reports(const struct request *request)
{
	if (wants_overview(request))
		return overview_reports;
	return request->named[0] ? request->named : reports;
}

static bool has_facet(const struct report *const *chosen, enum facet facet)
{
	for (; *chosen; chosen++) {
		for (const struct column *const *column = (*chosen)->columns; *column; column++) {
			if ((*column)->facet & (int)facet)
				return true;
		}
	}
	return false;
}

/* As `perf report -g` does, flags that only concern stacks mean the cpu report. */
static int check_flags(struct request *request)
{
	const struct table_options *const table = &request->table;
	const char *complaint = NULL;

	if (wants_overview(request) && (table->stacks || table->children))
		request->named[0] = report_find("cpu");
	if (wants_overview(request) && table->sort)
		complaint =
			"--sort does not apply to the overview; name a report, as in 'gtrace report cpu'";
	else if (wants_overview(request) && table->per_thread)
		complaint =
			"--per-thread does not apply to the overview; name a report, as in 'gtrace report osrt'";
	else if (table->stacks && !has_facet(chosen_reports(request), FACET_STACKS))
		complaint =
			"-g: that report has no stacks; use cpu, offcpu, osrt, locks or cuda-api";
	else if (table->stacks && request->format == FORMAT_CSV)
		complaint =
			"-g: CSV cannot hold stacks; use --format json, or 'gtrace export --format folded'";
	else if (table->children && !has_facet(chosen_reports(request), FACET_CHILDREN))
		complaint = "--children: that report has no callees; use cpu or offcpu";
	if (!complaint)
		return sort_check(table->sort, chosen_reports(request));
	message_error("%s", complaint);
	return -EINVAL;
}

static int parse(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "input", required_argument, NULL, 'i' },
		{ "help", no_argument, NULL, 'h' },
		{ "sort", required_argument, NULL, 's' },
		{ "call-graph", no_argument, NULL, 'g' },
		{ "children", no_argument, NULL, FLAG_CHILDREN },
		{ "no-children", no_argument, NULL, FLAG_NO_CHILDREN },
		{ "interpreter", no_argument, NULL, FLAG_INTERPRETER },
		{ "per-thread", no_argument, NULL, FLAG_PER_THREAD },
		{ "names", required_argument, NULL, FLAG_NAMES },
		{ "percent-limit", required_argument, NULL, FLAG_PERCENT_LIMIT },
		{ "format", required_argument, NULL, FLAG_FORMAT },
		FILTER_OPTIONS,
		{ 0 },
	};
	int err = 0;

	for (int flag; !err && (flag = arguments_next(argc, argv, ":i:hs:g", options)) != -1;)
		err = parse_flag(request, flag, optarg);
	for (int i = optind; !err && i < argc; i++)
		err = parse_report_name(request, argv[i]);
	return err ? err : check_flags(request);
}

static int print_reports(const struct request *request, struct reader *reader,
			 struct output *output, struct table *const *tables)
{
	int err = diagnostics_warn(reader, NULL);
	bool needs_stacks = false;

	for (struct table *const *table = tables; !err && *table; table++) {
		needs_stacks |= table_report(*table)->needs_stacks;
		err = diagnostics_explain_empty(reader, *table);
		if (!err && request->table.stacks && table_row_count(*table))
			err = diagnostics_explain_no_row_stacks(reader, table_report(*table));
	}
	if (!err && needs_stacks)
		err = diagnostics_explain_no_stacks(reader);
	if (!err)
		err = renderers[request->format](output, tables);
	for (struct table *const *table = tables; !err && *table; table++) {
		if (table_report(*table)->conclude && request->format == FORMAT_TEXT)
			err = table_report(*table)->conclude(reader, output);
	}
	return err;
}

static int print(const struct request *request, struct reader *reader, struct table *const *tables)
{
	struct output output = output_open(request->format == FORMAT_TEXT);
	const int err = wants_overview(request) ? overview_print(reader, &output, tables)
						: print_reports(request, reader, &output, tables);

	output_close(&output);
	return err;
}

static int run(const struct request *request)
{
	const struct report *const *const chosen = chosen_reports(request);
	struct reader *const reader = reader_open(request->path, &request->filter);
	struct table *tables[REPORTS_MAX] = { 0 };
	bool ok = reader;

	if (ok && request->shows_interpreter)
		reader_show_interpreter(reader);
	for (size_t i = 0; ok && chosen[i]; i++) {
		tables[i] = table_open(reader, chosen[i], &request->table);
		ok = tables[i];
	}
	ok = ok && print(request, reader, tables) == 0;
	for (size_t i = 0; tables[i]; i++)
		table_close(tables[i]);
	reader_close(reader);
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_report(int argc, char **argv)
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
