/* Reads the kernel's counts of lost events, and turns their growth into diagnostics. */
#ifndef USERSPACE_RECORD_LOSSES_H
#define USERSPACE_RECORD_LOSSES_H

#include "correlate/records.h"
#include "userspace/record/programs.h"

/* Start from all zeros. */
struct losses {
	uint64_t counted[LOSS_COUNTERS];
	uint64_t skipped_runs;
	uint64_t checked_at;
};

/* Returns 0 or a negative errno. */
int losses_report(struct losses *losses, const struct programs *programs,
		  const struct record_sink *sink, uint64_t now);

#endif
