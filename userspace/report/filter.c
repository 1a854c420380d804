#include "userspace/report/filter.h"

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

static int parse_comms(struct filter *filter, const char *value)
{
	char *comms;

	if (!*value) {
		message_error("--comm: the name is empty; give one, as in --comm python3");
		return -EINVAL;
	}
	if (asprintf(&comms, "%s%s,", filter->comms ? filter->comms : ",", value) < 0) {
		message_error("out of memory");
		return -ENOMEM;
	}
	free(filter->comms);
	filter->comms = comms;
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
		return parse_comms(filter, value);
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
}

bool filter_has_all_threads(const struct filter *filter)
{
	return !filter->pids && !filter->tids && !filter->comms;
}

bool filter_has_all_time(const struct filter *filter)
{
	return !filter->has_from && !filter->has_to;
}

const char *filter_flags_given(const struct filter *filter)
{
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

static bool lists_comm(const char *comms, sqlite3_value *value)
{
	const char *const comm = (const char *)sqlite3_value_text(value);
	const size_t length = comm ? strlen(comm) : 0;

	if (!length)
		return false;
	for (const char *comma = comms; comma; comma = strchr(comma + 1, ',')) {
		if (strncmp(comma + 1, comm, length) == 0 &&
		    (comma[1 + length] == ',' || length == COMM_LENGTH))
			return true;
	}
	return false;
}

static void is_chosen(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const struct filter *const filter = sqlite3_user_data(context);
	const bool by_pid = !filter->pids || lists_id(filter->pids, filter->pid_count, argv[0]);
	const bool by_tid = !filter->tids || lists_id(filter->tids, filter->tid_count, argv[1]);
	const bool by_comm = !filter->comms || lists_comm(filter->comms, argv[2]) ||
			     lists_comm(filter->comms, argv[3]);

	(void)argc;
	sqlite3_result_int(context, by_pid && by_tid && by_comm);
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
		/* An instant at the window's start is inside; an interval that ends there is not.
		 */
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
		{ "is_chosen", 4, .call = is_chosen },
		{ "in_window", 2, .call = in_window },
		{ "window_ns", 2, .call = window_ns },
		{ "window_cuts", 2, .call = window_cuts },
	};

	return sql_functions_register(db, functions, ARRAY_SIZE(functions), (void *)filter);
}
