#include "userspace/export/lanes.h"

#include <stdlib.h>

/* Perfetto drops slices that are too deep, and once counted depth in a byte. */
#define DEPTH_MAX 250

static bool takes(struct lane *lane, int64_t start, int64_t end, bool may_nest)
{
	while (lane->depth && lane->ends[lane->depth - 1] <= start)
		lane->depth--;
	return !lane->depth ||
	       (may_nest && lane->depth < DEPTH_MAX && end <= lane->ends[lane->depth - 1]);
}

static struct lane *add_lane(struct lanes *lanes)
{
	struct lane *const each = reallocarray(lanes->each, lanes->count + 1, sizeof(*each));

	if (!each)
		return NULL;
	lanes->each = each;
	each[lanes->count] = (struct lane){ 0 };
	return &each[lanes->count++];
}

static bool push(struct lane *lane, int64_t end)
{
	if (lane->depth == lane->capacity) {
		const size_t capacity = 2 * lane->capacity + 1;
		int64_t *const ends = reallocarray(lane->ends, capacity, sizeof(*ends));

		if (!ends)
			return false;
		lane->ends = ends;
		lane->capacity = capacity;
	}
	lane->ends[lane->depth++] = end;
	return true;
}

struct lane *lanes_place(struct lanes *lanes, int64_t start, int64_t end, bool may_nest)
{
	size_t index = 0;

	while (index < lanes->count && !takes(&lanes->each[index], start, end, may_nest))
		index++;

	struct lane *const lane = index < lanes->count ? &lanes->each[index] : add_lane(lanes);

	return lane && push(lane, end) ? lane : NULL;
}

void lanes_clear(struct lanes *lanes)
{
	for (size_t i = 0; i < lanes->count; i++)
		free(lanes->each[i].ends);
	free(lanes->each);
	*lanes = (struct lanes){ 0 };
}
