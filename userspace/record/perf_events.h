/* The perf events on every CPU that drive sampling and report major page faults. */
#ifndef USERSPACE_RECORD_PERF_EVENTS_H
#define USERSPACE_RECORD_PERF_EVENTS_H

#include <stddef.h>

/* All zeros is none. */
struct perf_events {
	int *fds;
	size_t count;
};

/* These return 0 or a negative errno, and add nothing if they fail. */
int perf_events_add_timers(struct perf_events *events, int program_fd, unsigned int hz);
int perf_events_add_major_faults(struct perf_events *events, int program_fd);

void perf_events_close(struct perf_events *events);

#endif
