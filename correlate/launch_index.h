/*
 * Launches in order of time, under a pyramid of sums, so that the work launched in any stretch is
 * found in log n steps. All zeros is an empty index. A function gives false if memory ran out.
 */
#ifndef CORRELATE_LAUNCH_INDEX_H
#define CORRELATE_LAUNCH_INDEX_H

#include "correlate/period.h"

#define LAUNCH_INDEX_LEVELS 16

struct gpu_work {
	int64_t ops;
	uint64_t gpu_ns;    /* it wraps, since a damaged timeline may hold any number */
	struct period span; /* from the first start to the last end, if there are `ops` */
};

struct launch_index {
	struct indexed_launch *launches;
	size_t count;
	size_t capacity;
	size_t last_found;
	struct gpu_work *levels[LAUNCH_INDEX_LEVELS];
};

bool launch_index_add(struct launch_index *index, int64_t time, struct period run);
bool launch_index_add_all(struct launch_index *index, const struct launch_index *other);

/* Call it once, between the last addition and the first sum. */
bool launch_index_finish(struct launch_index *index);

/* It is quickest for a stretch near the last. */
struct gpu_work launch_index_sum(struct launch_index *index, struct period period);

void launch_index_release(struct launch_index *index);

#endif
