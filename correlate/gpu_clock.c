#include "correlate/gpu_clock.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/store.h"

#define KNOTS_MAX 512
/* A bracket wider than this was interrupted, and is used only for lack of a better one. */
#define TIGHT_BRACKET_NS 20000
/* The offset may drift by one part in this many: twice the fastest slewing that NTP does. */
#define DRIFT_DIVISOR 1000
#define JITTER_NS     10000

/* Drift is measured only over readings this many brackets apart, which gives it to 10 ppm. */
#define BASELINE_BRACKETS 100000

struct gpu_clock_knot {
	uint64_t gpu_time;
	int64_t time;
	int64_t width;
};

static int64_t bounded(int64_t time)
{
	return MAX(MIN(time, STORE_TIME_MAX), -STORE_TIME_MAX);
}

/* Times come from the job, so differences are bounded before any signed arithmetic. */
static int64_t difference(uint64_t later, uint64_t earlier)
{
	return bounded((int64_t)(later - earlier));
}

static struct gpu_clock_stretch *begin_stretch(struct gpu_clock *clock, int64_t earliest)
{
	struct gpu_clock_knot *const knots = calloc(KNOTS_MAX, sizeof(*knots));

	if (!knots)
		return NULL;
	if (clock->stretch_count == GPU_CLOCK_STRETCHES) {
		free(clock->stretches[0].knots);
		memmove(clock->stretches, clock->stretches + 1,
			--clock->stretch_count * sizeof(*clock->stretches));
	}
	clock->stretches[clock->stretch_count] =
		(struct gpu_clock_stretch){ .knots = knots, .earliest = earliest };
	return &clock->stretches[clock->stretch_count++];
}

/* Records are rarely old, so the older half is thinned out to make room. */
static void thin(struct gpu_clock_stretch *stretch)
{
	size_t kept = 0;

	for (size_t i = 0; i < stretch->count; i++) {
		if (i % 2 == 0 || i >= stretch->count / 2)
			stretch->knots[kept++] = stretch->knots[i];
	}
	stretch->count = kept;
}

/* A step keeps the rate, so the last measure holds until a new stretch is long enough. */
static void measure_drift(struct gpu_clock *clock, const struct gpu_clock_stretch *stretch)
{
	const struct gpu_clock_knot *const first = &stretch->knots[0];
	const struct gpu_clock_knot *const last = &stretch->knots[stretch->count - 1];
	const int64_t advanced = difference(last->gpu_time, first->gpu_time);
	const double limit = 1.0 / DRIFT_DIVISOR;

	if (advanced / BASELINE_BRACKETS <= MAX(first->width, last->width))
		return;
	clock->drift = (double)(last->time - first->time) / (double)advanced - 1;
	clock->drift = MAX(MIN(clock->drift, limit), -limit);
}

int gpu_clock_add(struct gpu_clock *clock, const struct gpu_clock_reading *reading)
{
	const int64_t width = reading->after - reading->before;
	const struct gpu_clock_knot knot = { reading->gpu_time, reading->before + width / 2,
					     width };
	struct gpu_clock_stretch *stretch = NULL;
	int64_t earliest = reading->before;

	if (width < 0)
		return 0;
	clock->batch_opened = reading->batch_opened;
	if (clock->stretch_count) {
		stretch = &clock->stretches[clock->stretch_count - 1];

		const struct gpu_clock_knot *const last = &stretch->knots[stretch->count - 1];
		const int64_t elapsed = knot.time - last->time;
		const int64_t advanced = difference(knot.gpu_time, last->gpu_time);
		const int64_t shift = llabs(advanced - elapsed);
		const int64_t uncertainty = width / 2 + last->width / 2 + JITTER_NS;

		stretch->latest = MAX(stretch->latest, reading->after);
		if (elapsed <= 0)
			return 0;
		if (shift > uncertainty + elapsed / DRIFT_DIVISOR) {
			clock->steps++;
			earliest = last->time - last->width / 2;
			stretch = NULL;
		} else if (advanced <= 0 ||
			   (width > MAX(TIGHT_BRACKET_NS, last->width) && shift <= uncertainty)) {
			return 0;
		}
	}
	if (!stretch)
		stretch = begin_stretch(clock, earliest);
	if (!stretch)
		return -ENOMEM;
	if (stretch->count == KNOTS_MAX)
		thin(stretch);
	stretch->knots[stretch->count++] = knot;
	stretch->latest = reading->after;
	measure_drift(clock, stretch);
	clock->widest_bracket = MAX(clock->widest_bracket, width);
	return 0;
}

static bool has_reached(const struct gpu_clock_stretch *stretch, size_t knot, uint64_t gpu_time)
{
	return knot < stretch->count && difference(gpu_time, stretch->knots[knot].gpu_time) >= 0;
}

/* The last knot by that time, or the first. Thousands of records in a row have the same one. */
static size_t find_knot(struct gpu_clock_stretch *stretch, uint64_t gpu_time)
{
	size_t low = stretch->last_found;

	if (has_reached(stretch, low, gpu_time) && !has_reached(stretch, low + 1, gpu_time))
		return low;
	low = 0;
	for (size_t high = stretch->count; high - low > 1;) {
		const size_t middle = (low + high) / 2;

		if (has_reached(stretch, middle, gpu_time))
			low = middle;
		else
			high = middle;
	}
	return stretch->last_found = low;
}

static int64_t map_on(struct gpu_clock_stretch *stretch, double drift, uint64_t gpu_time)
{
	const size_t low = find_knot(stretch, gpu_time);
	const struct gpu_clock_knot *const knot = &stretch->knots[low];
	const int64_t since = difference(gpu_time, knot->gpu_time);

	if (since < 0 || low + 1 == stretch->count)
		return knot->time + since + (int64_t)(drift * (double)since);

	const double fraction =
		(double)since / (double)difference(knot[1].gpu_time, knot->gpu_time);

	return knot->time +
	       (int64_t)(MIN(fraction, 1.0) * (double)(knot[1].time - knot->time) + 0.5);
}

struct fit {
	int64_t time;
	int64_t miss;  /* how far outside the stretch and the limits */
	size_t rivals; /* other stretches that fit as well */
};

static struct fit best_fit(struct gpu_clock *clock, enum gpu_clock_side side, uint64_t gpu_time,
			   struct interval limits)
{
	struct fit best = { .miss = INT64_MAX };

	for (size_t i = 0; i < clock->stretch_count; i++) {
		struct gpu_clock_stretch *const stretch = &clock->stretches[i];
		const int64_t time = map_on(stretch, clock->drift, gpu_time);
		const int64_t early = MAX(stretch->earliest, limits.start) - time;
		const int64_t late = time - MIN(stretch->latest, limits.end);
		const int64_t miss = MAX(MAX(early, late), 0);

		if (miss < best.miss) {
			best = (struct fit){ .time = time, .miss = miss };
		} else if (miss == best.miss) {
			best.rivals++;
			best.time = side == GPU_CLOCK_HOST ? MIN(best.time, time)
							   : MAX(best.time, time);
		}
	}
	best.time = bounded(best.time);
	return best;
}

static bool map_across_steps(struct gpu_clock *clock, enum gpu_clock_side side, uint64_t start,
			     uint64_t end, struct interval *mapped)
{
	const int64_t duration = difference(end, start);
	/* A GPU operation can have ended long before CUPTI put it in a buffer. */
	const int64_t ended_after = side == GPU_CLOCK_HOST ? clock->batch_opened : -STORE_TIME_MAX;
	/* An end before its start lies beyond a step back, so even a call's takes the later fit. */
	const enum gpu_clock_side end_side = duration < 0 ? GPU_CLOCK_DEVICE : side;
	const struct fit last =
		best_fit(clock, end_side, end, (struct interval){ ended_after, STORE_TIME_MAX });
	/* Of a start's fits, one that keeps the duration is right unless a step lies within. */
	const int64_t unstepped =
		last.time - duration - llabs(duration) / DRIFT_DIVISOR - JITTER_NS;
	const struct interval likely = { side == GPU_CLOCK_HOST ? unstepped : -STORE_TIME_MAX,
					 last.time };
	struct fit first = best_fit(clock, side, start, likely);

	if (first.miss)
		first = best_fit(clock, side, start,
				 (struct interval){ -STORE_TIME_MAX, last.time });
	if (first.time > last.time || (duration < 0 && first.miss))
		return false;
	clock->doubtful += first.rivals || last.rivals;
	*mapped = (struct interval){ first.time, last.time };
	return true;
}

bool gpu_clock_map(struct gpu_clock *clock, enum gpu_clock_side side, uint64_t start, uint64_t end,
		   struct interval *mapped)
{
	if (clock->stretch_count != 1 || difference(end, start) < 0)
		return map_across_steps(clock, side, start, end, mapped);
	*mapped = (struct interval){ bounded(map_on(clock->stretches, clock->drift, start)),
				     bounded(map_on(clock->stretches, clock->drift, end)) };
	return mapped->start <= mapped->end;
}

void gpu_clock_free(struct gpu_clock *clock)
{
	for (size_t i = 0; i < clock->stretch_count; i++)
		free(clock->stretches[i].knots);
	*clock = (struct gpu_clock){ 0 };
}
