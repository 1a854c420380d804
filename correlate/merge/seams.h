/* Rows that begin while an earlier input was still recording their thread, and end after it. */
#ifndef CORRELATE_MERGE_SEAMS_H
#define CORRELATE_MERGE_SEAMS_H

#include "correlate/merge/source.h"
#include "correlate/merge/statements.h"

/* Changes `cells`, and the earlier input's rows, so that nothing counts twice. False drops it. */
bool seams_mend(struct source *source, const struct merge_table *table,
		const struct statements *sql, struct cell *cells, int64_t seam);

#endif
