/*
 * A finished timeline's launches and NVTX ranges, one by one and in no promised order, for the
 * reports that need each of millions. An id of 0 is none. Failures go to the store.
 */
#ifndef CORRELATE_GPU_EVENTS_H
#define CORRELATE_GPU_EVENTS_H

#include "correlate/period.h"

/* An operation and the call that launched it. */
struct launch_event {
	int64_t process;
	int64_t thread;
	int64_t name;
	int64_t call_name;
	bool is_kernel;
	struct period call;
	struct period run;
};

struct range_event {
	int64_t thread;
	int64_t name;
	int64_t domain;
	bool is_start_end;
	bool ends_on_other_thread;
	struct period time;
};

/* Those whose calls begin in the window. */
void gpu_events_visit_launches(struct store *store, struct period window,
			       void (*visit)(void *context, const struct launch_event *launch),
			       void *context);

void gpu_events_visit_ranges(struct store *store,
			     void (*visit)(void *context, const struct range_event *range),
			     void *context);

#endif
