/*
 * Copies an input's events. Inputs come in the order of their starts, so of a task that several
 * traced, each adds only what follows the end of those before it: the seam.
 */
#ifndef CORRELATE_MERGE_EVENT_ROWS_H
#define CORRELATE_MERGE_EVENT_ROWS_H

#include "correlate/merge/source.h"
#include "correlate/merge/statements.h"

/* For a table that is TREAT_EVENTS. */
void event_rows_copy(struct source *source, const struct merge_table *table,
		     const struct statements *sql);

#endif
