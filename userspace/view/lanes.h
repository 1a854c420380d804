/*
 * The timeline's events in memory, within a budget. A lane is a row of events in time order.
 *
 * Time is divided into regions: one for each stall that is to be kept, and the rest. Each has a
 * grain, at first none. Neighbours that are shorter than the grain, and start in the same multiple
 * of it, become one crowd. Whenever the budget is used up a grain doubles, so one pass is enough.
 * That of the rest goes first, until it has under half of the budget, and then that of the stall
 * with most events. Events that do not all fit are held to half the budget.
 */
#ifndef USERSPACE_VIEW_LANES_H
#define USERSPACE_VIEW_LANES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KEPT_STALLS_MAX 32
#define VALUE_NONE      INT64_MIN

/* What an event's `values` are. Any may be VALUE_NONE. */
enum value {
	VALUE_DETAIL, /* from intern() */
	VALUE_NUMBER,
	VALUE_THREAD,
	VALUE_LEAD, /* how long before its start that thread launched it; 0 if it is a waker */
	VALUE_STACK,
	VALUES,
};

/* A crowd's are its events' time in each part, and then the length of the longest. */
#define CROWD_PARTS   4
#define CROWD_LONGEST CROWD_PARTS

struct item {
	int64_t start;
	int64_t end;
	int64_t name; /* from intern(); of a crowd, its longest event's */
	int64_t values[VALUES];
	uint32_t count; /* over 1 in a crowd */
	uint8_t part;   /* that an event's time counts in, or CROWD_PARTS for none */
	uint8_t region;
};

struct lane {
	struct item *items;
	size_t count;
	size_t capacity;
	int64_t last_end;
	struct lane *next; /* in the order of their making */
};

struct region {
	int64_t start;
	int64_t end;
	int grain_bits; /* 0 while nothing is merged */
	size_t count;
};

struct lanes {
	struct lane *first;
	struct lane *last;
	struct region regions[KEPT_STALLS_MAX + 1]; /* the shortest first, and the rest last */
	size_t stall_count;
	size_t budget;
	size_t item_count;
	uint64_t event_count;
};

void lanes_init(struct lanes *lanes, size_t budget);
void lanes_release(struct lanes *lanes);

/* Before any event is added. Those after the first KEPT_STALLS_MAX are ignored. */
void lanes_keep(struct lanes *lanes, int64_t start, int64_t end);

/* NULL if memory ran out. */
struct lane *lanes_open(struct lanes *lanes);

/* The event starts no earlier than the lane's last. Returns 0 or -ENOMEM. */
int lanes_add(struct lanes *lanes, struct lane *lane, struct item event);

#endif
