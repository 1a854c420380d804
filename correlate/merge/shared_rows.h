/* Strings, frames, stacks and the like. Ranks run the same code, so most of them are repeats. */
#ifndef CORRELATE_MERGE_SHARED_ROWS_H
#define CORRELATE_MERGE_SHARED_ROWS_H

#include "correlate/merge/source.h"
#include "correlate/merge/statements.h"

void shared_rows_map_strings(struct source *source);

/* For a table that is TREAT_SHARED. */
void shared_rows_map(struct source *source, const struct merge_table *table,
		     const struct statements *sql);

#endif
