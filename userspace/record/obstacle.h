/* What keeps gtrace from tracing the kernel, and the least that would remove it. */
#ifndef USERSPACE_RECORD_OBSTACLE_H
#define USERSPACE_RECORD_OBSTACLE_H

#include "correlate/records.h"

struct obstacle {
	const char *cause; /* a clause */
	const char *remedy;
};

/* For a kernel that seemed willing, and then turned the programs down. */
extern const struct obstacle obstacle_programs_refused;

/* NULL if nothing is known to stand in the way. */
const struct obstacle *obstacle_find(void);

/* Says what a recording will lack because of it, to the user and in the trace. */
int obstacle_report(const struct obstacle *obstacle, const struct record_sink *sink);

#endif
