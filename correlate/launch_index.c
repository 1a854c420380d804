#include "correlate/launch_index.h"

#include <stdlib.h>
#include <string.h>

/* A sum covers this many of the level below. */
#define FAN_OUT ((size_t)16)

#define NO_WORK ((struct gpu_work){ .span = { INT64_MAX, INT64_MIN } })

struct indexed_launch {
	int64_t time;
	struct period run;
};

bool launch_index_add(struct launch_index *index, int64_t time, struct period run)
{
	if (index->count == index->capacity) {
		const size_t capacity = MAX(2 * index->capacity, FAN_OUT);
		struct indexed_launch *const grown =
			reallocarray(index->launches, capacity, sizeof(*grown));

		if (!grown)
			return false;
		index->launches = grown;
		index->capacity = capacity;
	}
	index->launches[index->count++] = (struct indexed_launch){ time, run };
	return true;
}

bool launch_index_add_all(struct launch_index *index, const struct launch_index *other)
{
	for (size_t i = 0; i < other->count; i++) {
		if (!launch_index_add(index, other->launches[i].time, other->launches[i].run))
			return false;
	}
	return true;
}

/* Launches come nearly in order, so only the part in which the two halves overlap is moved. */
static void merge(struct indexed_launch *launches, size_t middle, size_t count,
		  struct indexed_launch *scratch)
{
	size_t to = middle;

	while (to && launches[to - 1].time > launches[middle].time)
		to--;

	const size_t moved = middle - to;

	memcpy(scratch, launches + to, moved * sizeof(*scratch));
	for (size_t left = 0, right = middle; left < moved; to++) {
		const bool takes_right = right < count && launches[right].time < scratch[left].time;

		launches[to] = takes_right ? launches[right++] : scratch[left++];
	}
}

static bool sort(struct indexed_launch *launches, size_t count)
{
	struct indexed_launch *const scratch = reallocarray(NULL, count, sizeof(*scratch));

	if (!scratch)
		return false;
	for (size_t half = 1; half < count; half *= 2) {
		for (size_t at = 0; at + half < count; at += 2 * half) {
			if (launches[at + half - 1].time > launches[at + half].time)
				merge(launches + at, half, MIN(2 * half, count - at), scratch);
		}
	}
	free(scratch);
	return true;
}

/* Level 0 is the launches themselves. */
static void add_items(const struct launch_index *index, size_t level, size_t from, size_t to,
		      struct gpu_work *sum)
{
	for (size_t i = from; i < to; i++) {
		const struct period span =
			level ? index->levels[level][i].span : index->launches[i].run;

		sum->ops += level ? index->levels[level][i].ops : 1;
		sum->gpu_ns +=
			level ? index->levels[level][i].gpu_ns : (uint64_t)(span.end - span.start);
		sum->span.start = MIN(sum->span.start, span.start);
		sum->span.end = MAX(sum->span.end, span.end);
	}
}

bool launch_index_finish(struct launch_index *index)
{
	if (index->count && !sort(index->launches, index->count))
		return false;
	for (size_t level = 1, count = index->count / FAN_OUT; count; level++, count /= FAN_OUT) {
		struct gpu_work *const sums = reallocarray(NULL, count, sizeof(*sums));

		if (!sums)
			return false;
		for (size_t i = 0; i < count; i++) {
			sums[i] = NO_WORK;
			add_items(index, level - 1, i * FAN_OUT, (i + 1) * FAN_OUT, &sums[i]);
		}
		index->levels[level] = sums;
	}
	return true;
}

/* The first launch at or after `time`. The search widens from `near`, and then halves. */
static size_t first_from(const struct launch_index *index, int64_t time, size_t near)
{
	const struct indexed_launch *const launches = index->launches;
	size_t low = near;
	size_t high = near;

	for (size_t step = 1; low && launches[low - 1].time >= time; step *= 2)
		low -= MIN(step, low);
	for (size_t step = 1; high < index->count && launches[high].time < time; step *= 2)
		high = MIN(high + step, index->count);
	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (launches[middle].time < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct gpu_work launch_index_sum(struct launch_index *index, struct period period)
{
	struct gpu_work sum = NO_WORK;
	size_t from = first_from(index, period.start, index->last_found);
	size_t to = first_from(index, period.end, from);

	index->last_found = to;
	for (size_t level = 0; from < to; level++) {
		const size_t first_whole = MIN(roundup(from, FAN_OUT), to);
		const size_t last_whole_end = MAX(to - to % FAN_OUT, first_whole);

		add_items(index, level, from, first_whole, &sum);
		add_items(index, level, last_whole_end, to, &sum);
		from = first_whole / FAN_OUT;
		to = last_whole_end / FAN_OUT;
	}
	return sum;
}

void launch_index_release(struct launch_index *index)
{
	for (size_t level = 0; level < ARRAY_SIZE(index->levels); level++)
		free(index->levels[level]);
	free(index->launches);
}
