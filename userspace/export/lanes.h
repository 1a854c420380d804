/*
 * Sharing a track's slices among lanes. Readers of trace-event JSON keep a stack for each lane, and
 * drop a slice that begins inside another and ends after it.
 */
#ifndef USERSPACE_EXPORT_LANES_H
#define USERSPACE_EXPORT_LANES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct lane {
	int64_t tid;   /* the caller's; 0 in a new lane */
	int64_t *ends; /* of the open slices, outermost first */
	size_t depth;
	size_t capacity;
};

/* All zeros is a track with no lanes. */
struct lanes {
	struct lane *each;
	size_t count;
};

/*
 * Puts a slice in the first lane that can take it: one that is free, or if `may_nest`, one whose
 * open slices contain it. Slices come in order of their starts. NULL if memory ran out.
 */
struct lane *lanes_place(struct lanes *lanes, int64_t start, int64_t end, bool may_nest);

void lanes_clear(struct lanes *lanes);

#endif
