/*
 * Maps one process's GPU clock onto the timeline, from readings bracketed by the monotonic clock.
 *
 * Between readings the offset is interpolated, which follows drift. A jump in the offset is a step
 * and starts a new stretch. Nobody knows when between two readings the step came, and a step back
 * repeats times, so a time may fit two stretches. Then a call takes the earlier fit and a GPU
 * operation the later, which cannot put work before its launch, and the doubt is counted.
 */
#ifndef CORRELATE_GPU_CLOCK_H
#define CORRELATE_GPU_CLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GPU_CLOCK_STRETCHES 16

struct gpu_clock_stretch {
	struct gpu_clock_knot *knots;
	size_t count;
	size_t last_found;
	int64_t earliest; /* the previous stretch's last reading, or this one's first */
	int64_t latest;   /* the next one's first, or this one's last */
};

/* All zeros is a clock with no readings. */
struct gpu_clock {
	struct gpu_clock_stretch stretches[GPU_CLOCK_STRETCHES]; /* the oldest are dropped */
	size_t stretch_count;
	double drift; /* ns that the timeline gains per GPU ns, for times beyond a stretch's ends */
	int64_t batch_opened;

	int64_t widest_bracket; /* of those in use */
	uint64_t steps;
	uint64_t doubtful; /* intervals that fitted more than one stretch */
};

struct gpu_clock_reading {
	int64_t before;
	int64_t after;
	uint64_t gpu_time;
	int64_t batch_opened;
};

enum gpu_clock_side {
	GPU_CLOCK_HOST,
	GPU_CLOCK_DEVICE,
};

struct interval {
	int64_t start;
	int64_t end;
};

/* Returns 0 or -ENOMEM. */
int gpu_clock_add(struct gpu_clock *clock, const struct gpu_clock_reading *reading);

/* Needs a reading. False if the times are not an interval on any stretch. */
bool gpu_clock_map(struct gpu_clock *clock, enum gpu_clock_side side, uint64_t start, uint64_t end,
		   struct interval *mapped);

void gpu_clock_free(struct gpu_clock *clock);

#endif
