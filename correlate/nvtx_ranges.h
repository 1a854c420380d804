/* The last pass over NVTX ranges: each finds its threads, and is cut to the recording. */
#ifndef CORRELATE_NVTX_RANGES_H
#define CORRELATE_NVTX_RANGES_H

#include "correlate/row_sorter.h"

/* Of a range under its client's own ids. A start/end range has no depth. */
enum range_column {
	RANGE_CLIENT,
	RANGE_OWN_TID,
	RANGE_START,
	RANGE_END,
	RANGE_NAME,
	RANGE_DOMAIN,
	RANGE_DEPTH,
	RANGE_UNFINISHED,
	RANGE_END_OWN_TID,
	RANGE_COLUMNS,
};

/* Adds the start/end ranges to `ranges` and fills nvtx_range, after link_clients.sql. */
void nvtx_ranges_write(struct store *store, struct row_sorter *ranges, int64_t end);

#endif
