#include "userspace/view/lanes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/macros.h"

#define FIRST_GRAIN_BITS 10
#define LAST_GRAIN_BITS  52
#define FIRST_CAPACITY   8

void lanes_init(struct lanes *lanes, size_t budget)
{
	*lanes = (struct lanes){ .budget = budget };
}

void lanes_release(struct lanes *lanes)
{
	while (lanes->first) {
		struct lane *const lane = lanes->first;

		lanes->first = lane->next;
		free(lane->items);
		free(lane);
	}
}

void lanes_keep(struct lanes *lanes, int64_t start, int64_t end)
{
	if (lanes->stall_count == KEPT_STALLS_MAX)
		return;

	struct region *place = &lanes->regions[lanes->stall_count++];

	for (; place > lanes->regions && place[-1].end - place[-1].start > end - start; place--)
		place[0] = place[-1];
	*place = (struct region){ start, .end = end };
}

struct lane *lanes_open(struct lanes *lanes)
{
	struct lane *const lane = calloc(1, sizeof(*lane));

	if (!lane)
		return NULL;
	lane->last_end = INT64_MIN;
	*(lanes->last ? &lanes->last->next : &lanes->first) = lane;
	lanes->last = lane;
	return lane;
}

/* A short stall inside a long one has its own, and so outlasts the merging of the other. */
static uint8_t region_of(const struct lanes *lanes, int64_t start, int64_t end)
{
	uint8_t index = 0;

	while (index < lanes->stall_count &&
	       (end < lanes->regions[index].start || start > lanes->regions[index].end))
		index++;
	return index;
}

static bool is_short(const struct item *item, int grain_bits)
{
	return item->count > 1 || !((item->end - item->start) >> grain_bits);
}

static bool belong_together(const struct lanes *lanes, const struct item *one,
			    const struct item *next)
{
	const int bits = lanes->regions[one->region].grain_bits;

	return bits && one->region == next->region && one->start >> bits == next->start >> bits &&
	       is_short(one, bits) && is_short(next, bits) &&
	       one->count <= UINT32_MAX - next->count &&
	       region_of(lanes, one->start, next->end) == one->region;
}

static void make_crowd(struct item *item)
{
	if (item->count > 1)
		return;
	memset(item->values, 0, sizeof(item->values));
	item->values[CROWD_LONGEST] = item->end - item->start;
	if (item->part < CROWD_PARTS)
		item->values[item->part] = item->end - item->start;
}

static void merge(struct item *crowd, struct item other)
{
	make_crowd(crowd);
	make_crowd(&other);
	for (size_t part = 0; part < CROWD_PARTS; part++) {
		if (__builtin_add_overflow(crowd->values[part], other.values[part],
					   &crowd->values[part]))
			crowd->values[part] = INT64_MAX;
	}
	if (other.values[CROWD_LONGEST] > crowd->values[CROWD_LONGEST]) {
		crowd->values[CROWD_LONGEST] = other.values[CROWD_LONGEST];
		crowd->name = other.name;
	}
	crowd->end = MAX(crowd->end, other.end);
	crowd->count += other.count;
}

static bool resize(struct lane *lane, size_t capacity)
{
	struct item *const items = reallocarray(lane->items, capacity, sizeof(*items));

	if (items) {
		lane->items = items;
		lane->capacity = capacity;
	}
	return items;
}

static void merge_lane(struct lanes *lanes, struct lane *lane, uint8_t region)
{
	size_t kept = MIN(lane->count, 1);

	for (size_t i = 1; i < lane->count; i++) {
		const struct item *const item = &lane->items[i];

		if (item->region == region && belong_together(lanes, &lane->items[kept - 1], item))
			merge(&lane->items[kept - 1], *item);
		else
			lane->items[kept++] = *item;
	}
	lanes->regions[region].count -= lane->count - kept;
	lanes->item_count -= lane->count - kept;
	lane->count = kept;
	/* If it cannot shrink, it stays as it is. */
	if (kept > FIRST_CAPACITY && kept < lane->capacity / 4)
		(void)resize(lane, 2 * kept);
}

/* NULL if none can be merged further. */
static struct region *next_to_coarsen(struct lanes *lanes, size_t goal)
{
	struct region *const rest = &lanes->regions[lanes->stall_count];
	struct region *fullest = NULL;

	if (rest->count > goal / 2 && rest->grain_bits < LAST_GRAIN_BITS)
		return rest;
	for (struct region *stall = lanes->regions; stall < rest; stall++) {
		if (stall->grain_bits < LAST_GRAIN_BITS &&
		    (!fullest || stall->count > fullest->count))
			fullest = stall;
	}
	return fullest;
}

static void make_room(struct lanes *lanes)
{
	/* A crowd takes twice the bytes of an event. */
	if (lanes->item_count == lanes->event_count)
		lanes->budget /= 2;

	const size_t goal = lanes->budget - lanes->budget / 8;

	while (lanes->item_count > goal) {
		struct region *const region = next_to_coarsen(lanes, goal);

		/* Every lane needs an item, however many there are. */
		if (!region) {
			lanes->budget = 2 * lanes->item_count;
			return;
		}
		region->grain_bits = MAX(region->grain_bits + 1, FIRST_GRAIN_BITS);
		for (struct lane *lane = lanes->first; lane; lane = lane->next)
			merge_lane(lanes, lane, (uint8_t)(region - lanes->regions));
	}
}

int lanes_add(struct lanes *lanes, struct lane *lane, struct item event)
{
	event.count = 1;
	event.region = region_of(lanes, event.start, event.end);
	lanes->event_count++;
	lane->last_end = MAX(lane->last_end, event.end);
	if (lane->count && belong_together(lanes, &lane->items[lane->count - 1], &event)) {
		merge(&lane->items[lane->count - 1], event);
		return 0;
	}
	if (lane->count == lane->capacity && !resize(lane, MAX(2 * lane->count, FIRST_CAPACITY)))
		return -ENOMEM;
	lane->items[lane->count++] = event;
	lanes->regions[event.region].count++;
	if (++lanes->item_count > lanes->budget)
		make_room(lanes);
	return 0;
}
