/* What the parts of a flight recorder work with. All of it must outlive them. */
#ifndef USERSPACE_RECORD_FLIGHT_SETUP_H
#define USERSPACE_RECORD_FLIGHT_SETUP_H

#include "correlate/spool.h"
#include "userspace/record/destination.h"
#include "userspace/record/details.h"
#include "userspace/record/flight_options.h"

struct flight_setup {
	const struct flight_options *options;
	bool all_tasks;
	bool has_thread_states;
	uint64_t max_size; /* 0 is no limit */
	uint64_t reserve;
	const struct destination *destination;
	struct spool_writer *writer; /* newly opened on the destination, and moved from there */
	struct details *details;
};

#endif
