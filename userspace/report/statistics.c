#include "userspace/report/statistics.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "correlate/histogram.h"
#include "correlate/macros.h"
#include "userspace/report/sql_function.h"

#define FIRST_TALLY_BITS 4
#define GOLDEN_RATIO_64  0x9e3779b97f4a7c15ULL

/* The state of the group that is being aggregated, zero at first. Reports a failure itself. */
static void *group_state(sqlite3_context *context, size_t size)
{
	void *const state = sqlite3_aggregate_context(context, (int)size);

	if (!state)
		sqlite3_result_error_nomem(context);
	return state;
}

/*
 * How often each duration occurs, in a hash table. As k different durations add up to at least
 * k(k-1)/2 ns, memory grows with the square root of a row's total time and not with its count.
 */
struct tally {
	struct tally_entry {
		int64_t ns;
		uint64_t count; /* 0 in a free slot */
	} * entries;
	unsigned int bits;
	size_t used;
	uint64_t count;
};

static size_t tally_capacity(const struct tally *tally)
{
	return tally->entries ? (size_t)1 << tally->bits : 0;
}

static void tally_add(struct tally *tally, int64_t ns, uint64_t count)
{
	size_t slot = (uint64_t)ns * GOLDEN_RATIO_64 >> (64 - tally->bits);

	while (tally->entries[slot].count && tally->entries[slot].ns != ns)
		slot = (slot + 1) & (tally_capacity(tally) - 1);
	tally->used += !tally->entries[slot].count;
	tally->count += count;
	tally->entries[slot].ns = ns;
	tally->entries[slot].count += count;
}

static bool tally_grow(struct tally *tally)
{
	struct tally grown = { .bits = tally->entries ? tally->bits + 1 : FIRST_TALLY_BITS };

	grown.entries = calloc((size_t)1 << grown.bits, sizeof(*grown.entries));
	if (!grown.entries)
		return false;
	for (size_t slot = 0; slot < tally_capacity(tally); slot++) {
		if (tally->entries[slot].count)
			tally_add(&grown, tally->entries[slot].ns, tally->entries[slot].count);
	}
	free(tally->entries);
	*tally = grown;
	return true;
}

static void median_step(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	struct tally *const tally = group_state(context, sizeof(*tally));

	(void)argc;
	if (!tally)
		return;
	if ((!tally->entries || tally->used >= tally_capacity(tally) / 4 * 3) && !tally_grow(tally))
		sqlite3_result_error_nomem(context);
	else
		tally_add(tally, sqlite3_value_int64(argv[0]), 1);
}

static int compare_entries(const void *left, const void *right)
{
	const struct tally_entry *const a = left;
	const struct tally_entry *const b = right;

	return (a->ns > b->ns) - (a->ns < b->ns);
}

static double sorted_value_at(const struct tally_entry *entry, uint64_t rank)
{
	for (; rank >= entry->count; entry++)
		rank -= entry->count;
	return (double)entry->ns;
}

static void median_finish(sqlite3_context *context)
{
	const struct tally *const tally = sqlite3_aggregate_context(context, 0);
	size_t used = 0;

	if (!tally || !tally->entries)
		return;
	for (size_t slot = 0; slot < tally_capacity(tally); slot++) {
		if (tally->entries[slot].count)
			tally->entries[used++] = tally->entries[slot];
	}
	qsort(tally->entries, used, sizeof(*tally->entries), compare_entries);

	const double lower = sorted_value_at(tally->entries, (tally->count - 1) / 2);
	const double upper = sorted_value_at(tally->entries, tally->count / 2);

	free(tally->entries);
	sqlite3_result_double(context, (lower + upper) / 2);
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

static void deviation_step(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	(void)argc;
	add_moments(context, (struct moments){ .count = 1, .mean = sqlite3_value_double(argv[0]) });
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
	const char *const json = (const char *)sqlite3_value_text(argv[0]);
	const double weight = sqlite3_value_double(argv[1]);
	const double min = sqlite3_value_double(argv[2]);
	struct histogram part = { 0 };

	(void)argc;
	if (!whole || weight <= 0)
		return;
	if (!json) {
		part.counts[histogram_bucket((uint64_t)sqlite3_value_int64(argv[2]))] = 1;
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
		{ "exact_median", 1, .step = median_step, .finish = median_finish },
		{ "deviation", 1, .step = deviation_step, .finish = deviation_finish },
		{ "pooled_deviation", 3, .step = pooled_deviation_step,
		  .finish = deviation_finish },
		{ "histogram_median", 4, .step = histogram_median_step,
		  .finish = histogram_median_finish },
	};

	return sql_functions_register(db, functions, ARRAY_SIZE(functions), NULL);
}
