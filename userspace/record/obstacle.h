/* What keeps gtrace from tracing the kernel, and the least that would remove it. */
#ifndef USERSPACE_RECORD_OBSTACLE_H
#define USERSPACE_RECORD_OBSTACLE_H

#include <stdbool.h>

#include "correlate/records.h"

struct obstacle {
	const char *cause; /* a clause */
	const char *remedy;
};

/* For a kernel that seemed willing, and then turned the programs down. */
extern const struct obstacle obstacle_programs_refused;

/* NULL if nothing is known to stand in the way. */
const struct obstacle *obstacle_find(void);

/*
 * Says what a recording will lack because of it, in the trace and, if it `matters` because kernel
 * events were asked for, to the user.
 */
int obstacle_report(const struct obstacle *obstacle, bool matters, const struct record_sink *sink);

#endif
