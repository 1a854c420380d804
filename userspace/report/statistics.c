#include "userspace/report/statistics.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "correlate/durations.h"
#include "correlate/histogram.h"
#include "correlate/macros.h"
#include "userspace/report/sql_function.h"

/* The state of the group that is being aggregated, zero at first. Reports a failure itself. */
static void *group_state(sqlite3_context *context, size_t size)
{
	void *const state = sqlite3_aggregate_context(context, (int)size);

	if (!state)
		sqlite3_result_error_nomem(context);
	return state;
}

static void spread_step(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const int type = sqlite3_value_type(argv[0]);
	struct durations *const durations =
		type == SQLITE_NULL ? NULL : group_state(context, sizeof(*durations));
	struct duration_count pair;
	int result;

	if (!durations)
		return;
	if (type != SQLITE_TEXT) {
		const int64_t count = argc > 1 ? sqlite3_value_int64(argv[1]) : 1;

		if (count > 0 &&
		    !durations_add(durations, sqlite3_value_int64(argv[0]), (uint64_t)count))
			sqlite3_result_error_nomem(context);
		return;
	}

	const char *json = (const char *)sqlite3_value_text(argv[0]);

	result = json ? 0 : -ENOMEM;
	while (!result && (result = durations_read_pair(&json, &pair)) > 0)
		result = !pair.count || durations_add(durations, pair.ns, pair.count) ? 0 : -ENOMEM;
	if (result == -ENOMEM)
		sqlite3_result_error_nomem(context);
	else if (result)
		sqlite3_result_error(context, "a list of durations is malformed", -1);
}

/* False if either overflows. */
static bool add_up(const struct durations *sorted, long long *count, long long *total)
{
	for (size_t i = 0; i < sorted->distinct; i++) {
		const struct duration_count *const entry = &sorted->entries[i];
		long long part;

		if (__builtin_mul_overflow(entry->ns, entry->count, &part) ||
		    __builtin_add_overflow(*total, part, total) ||
		    __builtin_add_overflow(*count, entry->count, count))
			return false;
	}
	return true;
}

struct figures {
	long long count;
	long long total;
	long long min;
	long long max;
	double median;
	double squares; /* about the mean */
};

static double mean_of(const struct figures *figures)
{
	return (double)figures->total / (double)figures->count;
}

static char *to_json(const struct figures *figures)
{
	const long long count = figures->count;
	char *json;
	const int length = asprintf(
		&json,
		"{\"count\":%lld,\"total\":%lld,\"min\":%lld,\"max\":%lld,\"avg\":%.17e,\"median\":%.17e,\"stddev\":%.17e}",
		count, figures->total, figures->min, figures->max, mean_of(figures),
		figures->median, count > 1 ? sqrt(figures->squares / (double)(count - 1)) : 0);

	return length < 0 ? NULL : json;
}

static char *describe(const struct durations *sorted, long long count, long long total)
{
	const struct duration_count *const entries = sorted->entries;
	const double lower = (double)durations_at(sorted, (uint64_t)(count - 1) / 2);
	const double upper = (double)durations_at(sorted, (uint64_t)count / 2);
	struct figures figures = { count, total, entries[0].ns, entries[sorted->distinct - 1].ns,
				   .median = (lower + upper) / 2 };
	const double mean = mean_of(&figures);

	for (size_t i = 0; i < sorted->distinct; i++)
		figures.squares += pow((double)entries[i].ns - mean, 2) * (double)entries[i].count;
	return to_json(&figures);
}

/* Each pass moves to the front the values that agree with the wanted one in eight more bits. */
static int64_t select_value(int64_t *values, size_t count, size_t rank, int64_t min, int64_t max)
{
	uint64_t low = (uint64_t)min;

	for (int shift = min < max ? 64 - __builtin_clzll((uint64_t)max - low) : 0; shift;) {
		size_t counts[UINT8_MAX + 1] = { 0 };
		size_t bucket = 0;
		size_t kept = 0;

		shift = MAX(shift - CHAR_BIT, 0);
		for (size_t i = 0; i < count; i++)
			counts[((uint64_t)values[i] - low) >> shift]++;
		for (; rank >= counts[bucket]; bucket++)
			rank -= counts[bucket];
		for (size_t i = 0; counts[bucket] < count && i < count; i++) {
			const int64_t value = values[i];

			values[i] = values[kept];
			values[kept] = value;
			kept += ((uint64_t)value - low) >> shift == bucket;
		}
		count = counts[bucket];
		low += (uint64_t)bucket << shift;
	}
	return (int64_t)low;
}

int statistics_spread(int64_t *values, size_t count, char **json)
{
	struct figures figures = { (long long)count, .min = INT64_MAX, .max = INT64_MIN };

	for (size_t i = 0; i < count; i++) {
		if (__builtin_add_overflow(figures.total, values[i], &figures.total))
			return -EBADMSG;
		figures.min = MIN(figures.min, values[i]);
		figures.max = MAX(figures.max, values[i]);
	}

	const double mean = mean_of(&figures);
	const int64_t lower =
		select_value(values, count, (count - 1) / 2, figures.min, figures.max);
	int64_t above = INT64_MAX;
	size_t up_to_lower = 0;

	for (size_t i = 0; i < count; i++) {
		figures.squares += pow((double)values[i] - mean, 2);
		up_to_lower += values[i] <= lower;
		above = MIN(above, values[i] <= lower ? INT64_MAX : values[i]);
	}
	figures.median = ((double)lower + (double)(up_to_lower > count / 2 ? lower : above)) / 2;
	*json = to_json(&figures);
	return *json ? 0 : -ENOMEM;
}

static void spread_finish(sqlite3_context *context)
{
	struct durations *const durations = sqlite3_aggregate_context(context, 0);
	long long count = 0;
	long long total = 0;

	if (!durations)
		return;
	durations_sort(durations);
	if (!add_up(durations, &count, &total)) {
		sqlite3_result_error(context, "integer overflow", -1);
	} else if (count) {
		char *const json = describe(durations, count, total);

		if (json)
			sqlite3_result_text(context, json, -1, free);
		else
			sqlite3_result_error_nomem(context);
	}
	durations_release(durations);
}

/* Squares are taken about the mean: about zero they would drown the spread of long calls. */
struct moments {
	double count;
	double mean;
	double squares;
};

static void add_moments(sqlite3_context *context, struct moments part)
{
	struct moments *const whole = group_state(context, sizeof(*whole));

	if (!whole)
		return;

	const double shift = part.mean - whole->mean;
	const double share = part.count / (whole->count + part.count);

	whole->squares += part.squares + shift * shift * whole->count * share;
	whole->mean += shift * share;
	whole->count += part.count;
}

static void pooled_deviation_step(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const double count = sqlite3_value_double(argv[0]);
	const double total = sqlite3_value_double(argv[1]);

	(void)argc;
	if (count < 1)
		return;

	const double squares = sqlite3_value_double(argv[2]) - total * total / count;

	add_moments(context,
		    (struct moments){ count, total / count, count > 1 ? fmax(squares, 0) : 0 });
}

static void deviation_finish(sqlite3_context *context)
{
	const struct moments *const whole = sqlite3_aggregate_context(context, 0);

	if (whole)
		sqlite3_result_double(
			context, whole->count > 1 ? sqrt(whole->squares / (whole->count - 1)) : 0);
}

/* Counts are fractional because --time takes a share of a histogram. */
struct distribution {
	double counts[HISTOGRAM_BUCKETS];
	double count;
	double min;
	double max;
};

static void histogram_median_step(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	struct distribution *const whole = group_state(context, sizeof(*whole));
	const bool is_list = sqlite3_value_type(argv[0]) == SQLITE_TEXT;
	const char *const json = is_list ? (const char *)sqlite3_value_text(argv[0]) : NULL;
	const double weight = sqlite3_value_double(argv[1]);
	const double min = sqlite3_value_double(argv[2]);
	struct histogram part = { 0 };

	(void)argc;
	if (!whole || weight <= 0)
		return;
	if (!is_list) {
		part.counts[histogram_bucket((uint64_t)sqlite3_value_int64(argv[0]))] = 1;
	} else if (!json) {
		sqlite3_result_error_nomem(context);
		return;
	} else if (!histogram_add_json(&part, json, 1)) {
		sqlite3_result_error(context, "a histogram is malformed", -1);
		return;
	}
	whole->min = whole->count > 0 ? fmin(whole->min, min) : min;
	whole->max = fmax(whole->max, sqlite3_value_double(argv[3]));
	for (unsigned int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		whole->counts[bucket] += weight * (double)part.counts[bucket];
		whole->count += weight * (double)part.counts[bucket];
	}
}

/* Takes a bucket's durations to be evenly spread over the part of it between min and max. */
static double estimated_value_at(const struct distribution *whole, double rank)
{
	double position = rank + 0.5;

	if (rank <= 0)
		return whole->min;
	if (rank >= round(whole->count) - 1)
		return whole->max;

	unsigned int bucket = 0;

	for (; bucket < HISTOGRAM_BUCKETS - 1 && position > whole->counts[bucket]; bucket++)
		position -= whole->counts[bucket];

	const double next =
		bucket < HISTOGRAM_BUCKETS - 1 ? (double)histogram_floor(bucket + 1) : INFINITY;
	const double low = fmax((double)histogram_floor(bucket), whole->min);
	const double high = fmin(next, whole->max);

	return fmin(fmax(low + (high - low) * position / whole->counts[bucket], whole->min),
		    whole->max);
}

static void histogram_median_finish(sqlite3_context *context)
{
	const struct distribution *const whole = sqlite3_aggregate_context(context, 0);

	if (!whole || whole->count <= 0)
		return;

	const double middle = (round(whole->count) - 1) / 2;
	const double lower = estimated_value_at(whole, floor(middle));
	const double upper = estimated_value_at(whole, ceil(middle));

	sqlite3_result_double(context, (lower + upper) / 2);
}

int statistics_register(sqlite3 *db)
{
	static const struct sql_function functions[] = {
		{ "spread", 1, .step = spread_step, .finish = spread_finish },
		{ "spread", 2, .step = spread_step, .finish = spread_finish },
		{ "pooled_deviation", 3, .step = pooled_deviation_step,
		  .finish = deviation_finish },
		{ "histogram_median", 4, .step = histogram_median_step,
		  .finish = histogram_median_finish },
	};

	return sql_functions_register(db, functions, ARRAY_SIZE(functions), NULL);
}
