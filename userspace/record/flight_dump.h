/* Writing one window to a trace of its own. It runs beside the recording, and prints how it went.
 */
#ifndef USERSPACE_RECORD_FLIGHT_DUMP_H
#define USERSPACE_RECORD_FLIGHT_DUMP_H

#include <limits.h>
#include <stdatomic.h>

#include "correlate/window.h"
#include "userspace/record/flight_setup.h"
#include "userspace/record/stall_watch.h"

struct flight_dump {
	const struct flight_setup *setup;
	struct stall stall; /* with no trigger, a signal asked for the dump */
	uint64_t end;
	bool lacks_stacks;
	struct window_files files;
	atomic_bool cancelled; /* leaves the dump a spool */
	char beside[PATH_MAX]; /* the recording's name; a dump that is stuck outlives the original
				*/
};

/* Takes a struct flight_dump, and closes its files. */
void flight_dump_write(void *context);

#endif
