/* Writes one window to a trace of its own, beside the recording, and prints how that went. */
#ifndef USERSPACE_RECORD_FLIGHT_DUMP_H
#define USERSPACE_RECORD_FLIGHT_DUMP_H

#include <limits.h>
#include <stdatomic.h>

#include "correlate/window.h"
#include "userspace/record/stall_watch.h"

/* It borrows nothing from the recording, which a dump that is stuck outlives. */
struct flight_dump {
	struct stall stall; /* with no trigger, a signal asked for the dump */
	uint64_t length;
	uint64_t end;
	uint64_t reserve; /* of free disk */
	bool lacks_stacks;
	struct window_files files;
	atomic_bool cancelled; /* leaves the dump a spool */
	char beside[PATH_MAX]; /* the recording's name */
};

/* Takes a struct flight_dump, and closes its files. */
void flight_dump_write(void *context);

#endif
