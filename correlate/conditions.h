/* What a thread ran under, beside its states: the CPUs that it could use, and want of memory. */
#ifndef CORRELATE_CONDITIONS_H
#define CORRELATE_CONDITIONS_H

#include "correlate/ids.h"

void conditions_put_affinity(struct store *store, struct ids *ids,
			     const struct record_affinity *affinity);
void conditions_put_stall(struct store *store, struct ids *ids,
			  const struct record_memory_stall *stall);

/* Cuts the stalls that outlasted the recording. */
void conditions_finish(struct store *store, int64_t end);

#endif
