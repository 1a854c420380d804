/* Follows the records as they are made, to find the stalls that --trigger describes. */
#ifndef USERSPACE_RECORD_STALL_WATCH_H
#define USERSPACE_RECORD_STALL_WATCH_H

#include "correlate/records.h"
#include "userspace/record/flight_options.h"

struct stall {
	const char *trigger; /* as it was given */
	uint64_t since;
	uint64_t noticed;
	char description[512];
};

struct stall_watch;

/* NULL if memory ran out. With `all_tasks`, a thread that merely sleeps has to be named. */
struct stall_watch *stall_watch_new(const struct flight_options *options, bool all_tasks);

/* Accepts NULL. */
void stall_watch_free(struct stall_watch *watch);

/* Returns 0 or -ENOMEM. */
int stall_watch_put(struct stall_watch *watch, const struct record *record);

/* The oldest stall that began after `after`, has lasted long enough, and is still going on. */
bool stall_watch_find(struct stall_watch *watch, uint64_t after, struct stall *stall);

/* Warns of each trigger whose name nothing has had, which may be a typing mistake. */
void stall_watch_warn_of_names(const struct stall_watch *watch);

#endif
