/* What a range's slowest instances spent more time on than its usual ones. */
#ifndef USERSPACE_WHY_DIFFERENCES_H
#define USERSPACE_WHY_DIFFERENCES_H

#include "correlate/why/why.h"

struct difference {
	const struct finding *finding; /* in the slowest */
	int64_t extra_ns;              /* for each instance */
};

/* The largest first. Returns how many there are. */
size_t differences_find(const struct instances *instances, struct difference differences[CAUSES]);

#endif
