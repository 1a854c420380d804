#include "userspace/report/filter.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/arguments.h"
#include "userspace/message.h"
#include "userspace/report/sql_function.h"

/* The kernel keeps this much of a name. */
#define COMM_LENGTH 15

static int parse_names(char **names, const char *flag, const char *example, const char *value)
{
	char *longer;

	if (!*value) {
		message_error("%s: the name is empty; give one, as in %s %s", flag, flag, example);
		return -EINVAL;
	}
	if (asprintf(&longer, "%s%s,", *names ? *names : ",", value) < 0) {
		message_error("out of memory");
		return -ENOMEM;
	}
	free(*names);
	*names = longer;
	return 0;
}

/* -1 if no number starts there. */
static int64_t take_number(const char **text)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return -1;

	const int64_t number = strtoll(*text, &end, 10);

	*text = end;
	return number;
}

static int parse_ranks(struct filter *filter, const char *value)
{
	const char *rest = value;

	do {
		struct rank_range range = { .first = take_number(&rest) };

		range.last = range.first;
		if (*rest == '-') {
			rest++;
			range.last = take_number(&rest);
		}
		if (range.first < 0 || range.last < range.first || (*rest && *rest != ',')) {
			message_error("--rank: '%s' is not a list of ranks; give one as in 0,4-7",
				      value);
			return -EINVAL;
		}

		struct rank_range *const ranks =
			reallocarray(filter->ranks, filter->rank_count + 1, sizeof(*ranks));

		if (!ranks) {
			message_error("out of memory");
			return -ENOMEM;
		}
		filter->ranks = ranks;
		ranks[filter->rank_count++] = range;
	} while (*rest++);
	return 0;
}

static int parse_bound(const char *text, bool *given, int64_t *bound_ns)
{
	uint64_t ns = 0;

	*given = *text != '\0';
	if (*given && arguments_duration("--time", text, 0, &ns))
		return -EINVAL;
	*bound_ns = (int64_t)ns;
	return 0;
}

static int parse_time(struct filter *filter, const char *value)
{
	const char *const comma = strchr(value, ',');

	if (!comma) {
		message_error(
			"--time: '%s' is not a stretch of time; give its start and its end, as in 1.5s,2s or ,250ms",
			value);
		return -EINVAL;
	}

	char *const from = strndup(value, (size_t)(comma - value));

	if (!from) {
		message_error("out of memory");
		return -ENOMEM;
	}

	int err = parse_bound(from, &filter->has_from, &filter->from_ns);

	free(from);
	if (!err)
		err = parse_bound(comma + 1, &filter->has_to, &filter->to_ns);
	if (!err && filter->has_to && filter->to_ns <= filter->from_ns) {
		message_error("--time: '%s' is empty; give an end that is after the start", value);
		return -EINVAL;
	}
	return err;
}

int filter_parse(struct filter *filter, int flag, const char *value)
{
	switch (flag) {
	case FILTER_PID:
		return arguments_pids("--pid", value, &filter->pids, &filter->pid_count);
	case FILTER_TID:
		return arguments_pids("--tid", value, &filter->tids, &filter->tid_count);
	case FILTER_COMM:
		return parse_names(&filter->comms, "--comm", "python3", value);
	case FILTER_RANK:
		return parse_ranks(filter, value);
	case FILTER_HOST:
		return parse_names(&filter->hosts, "--host", "node1", value);
	case FILTER_TIME:
		return parse_time(filter, value);
	default:
		return -EINVAL; /* arguments_next() has complained */
	}
}

void filter_release(struct filter *filter)
{
	free(filter->pids);
	free(filter->tids);
	free(filter->comms);
	free(filter->hosts);
	free(filter->ranks);
}

bool filter_has_all_threads(const struct filter *filter)
{
	return !filter->pids && !filter->tids && !filter->comms && !filter->ranks && !filter->hosts;
}

bool filter_has_all_time(const struct filter *filter)
{
	return !filter->has_from && !filter->has_to;
}

struct window filter_window(const struct filter *filter)
{
	const struct window whole = WHOLE_TIMELINE;

	return (struct window){ filter->has_from ? MIN(filter->from_ns, whole.end) : whole.start,
				filter->has_to ? MIN(filter->to_ns, whole.end) : whole.end };
}

const char *filter_flags_given(const struct filter *filter)
{
	if (filter->ranks || filter->hosts)
		return "--rank, --host or the other filters";
	if (filter_has_all_threads(filter))
		return "--time";
	return filter_has_all_time(filter) ? "--pid, --tid or --comm"
					   : "--pid, --tid, --comm or --time";
}

static bool lists_id(const pid_t *ids, size_t count, sqlite3_value *id)
{
	for (size_t i = 0; i < count; i++) {
		if (ids[i] == sqlite3_value_int64(id))
			return true;
	}
	return false;
}

/* A name of `cut_length` may have been longer. */
static bool lists_name(const char *names, sqlite3_value *value, size_t cut_length)
{
	const char *const name = (const char *)sqlite3_value_text(value);
	const size_t length = name ? strlen(name) : 0;

	if (!length)
		return false;
	for (const char *comma = names; comma; comma = strchr(comma + 1, ',')) {
		if (strncmp(comma + 1, name, length) == 0 &&
		    (comma[1 + length] == ',' || length == cut_length))
			return true;
	}
	return false;
}

static bool lists_rank(const struct filter *filter, sqlite3_value *value)
{
	const int64_t rank =
		sqlite3_value_type(value) == SQLITE_NULL ? -1 : sqlite3_value_int64(value);

	for (size_t i = 0; i < filter->rank_count; i++) {
		if (rank >= filter->ranks[i].first && rank <= filter->ranks[i].last)
			return true;
	}
	return false;
}

static void is_chosen(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const struct filter *const filter = sqlite3_user_data(context);
	const bool by_pid = !filter->pids || lists_id(filter->pids, filter->pid_count, argv[0]);
	const bool by_tid = !filter->tids || lists_id(filter->tids, filter->tid_count, argv[1]);
	const bool by_comm = !filter->comms || lists_name(filter->comms, argv[2], COMM_LENGTH) ||
			     lists_name(filter->comms, argv[3], COMM_LENGTH);
	const bool by_rank = !filter->ranks || lists_rank(filter, argv[4]);
	const bool by_host = !filter->hosts || lists_name(filter->hosts, argv[5], 0);

	(void)argc;
	sqlite3_result_int(context, by_pid && by_tid && by_comm && by_rank && by_host);
}

struct overlap {
	bool any;
	bool cut;
	int64_t ns;
};

static struct overlap overlap_of(sqlite3_context *context, sqlite3_value **argv)
{
	const struct filter *const filter = sqlite3_user_data(context);
	const int64_t start = sqlite3_value_int64(argv[0]);
	const int64_t end = sqlite3_value_int64(argv[1]);
	const int64_t from = filter->has_from ? filter->from_ns : INT64_MIN;
	const int64_t to = filter->has_to ? filter->to_ns : INT64_MAX;
	struct overlap overlap = {
		/* An instant at the window's start is inside; an interval ending there is not. */
		.any = start < to && (end > from || start >= from),
		.cut = start < from || end > to,
	};

	if (__builtin_sub_overflow(MIN(end, to), MAX(start, from), &overlap.ns) || overlap.ns < 0)
		overlap.ns = 0;
	return overlap;
}

static void in_window(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	(void)argc;
	sqlite3_result_int(context, overlap_of(context, argv).any);
}

static void window_ns(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	(void)argc;
	sqlite3_result_int64(context, overlap_of(context, argv).ns);
}

static void window_cuts(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	(void)argc;
	sqlite3_result_int(context, overlap_of(context, argv).cut);
}

int filter_register(const struct filter *filter, sqlite3 *db)
{
	static const struct sql_function functions[] = {
		{ "is_chosen", 6, .call = is_chosen },
		{ "in_window", 2, .call = in_window },
		{ "window_ns", 2, .call = window_ns },
		{ "window_cuts", 2, .call = window_cuts },
	};

	return sql_functions_register(db, functions, ARRAY_SIZE(functions), (void *)filter);
}
