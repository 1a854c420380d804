/* What begins and ends every timeline, whether it is converted or merged. */
#ifndef CORRELATE_TIMELINE_FILE_H
#define CORRELATE_TIMELINE_FILE_H

#include "correlate/ids.h"

/* Gives the store's empty database its tables, and begins a transaction. */
void timeline_file_begin(struct store *store);

/* Adds what follows from the events, which are stalls, ranks and summaries, and commits. */
void timeline_file_finish(struct store *store, struct ids *ids);

/* Long work then asks `is_cancelled` now and then. NULL ends that. */
void timeline_file_watch(struct store *store, int (*is_cancelled)(void *context), void *context);

#endif
