/*
 * Joins timelines into one, as docs/clusters.md describes. Each is read twice and one at a time, so
 * memory follows the number of tasks and names in the largest, and not the events or the files.
 */
#ifndef CORRELATE_MERGE_MERGE_H
#define CORRELATE_MERGE_MERGE_H

#include <stddef.h>
#include <stdint.h>

#include "correlate/convert.h"

#define MERGE_NO_RANK (-1)

struct merge_file {
	const char *path; /* for the `inputs` view */
	int fd;           /* on a finished timeline */
	int64_t rank;     /* for a file that has none of its own, or MERGE_NO_RANK */
};

enum merge_fault {
	MERGE_FAULT_OUTPUT, /* none of the files is to blame */
	MERGE_FAULT_UNREADABLE,
	MERGE_FAULT_MERGED,
	MERGE_FAULT_NO_WALL_CLOCK,
	MERGE_FAULT_REPEATED, /* it holds the same recording as `other` */
};

struct merge_failure {
	enum merge_fault fault;
	const struct merge_file *file;
	const struct merge_file *other;
};

/* Fills the empty database `db`. Returns 0, or a negative errno and what led to it. */
int merge_timelines(const struct merge_file *files, size_t count, sqlite3 *db,
		    const struct convert_progress *progress, struct merge_failure *failure);

#endif
