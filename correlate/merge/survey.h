/* The first reading of an input: what merge_layout.sql needs to place it among the others. */
#ifndef CORRELATE_MERGE_SURVEY_H
#define CORRELATE_MERGE_SURVEY_H

#include "correlate/merge/merge.h"
#include "correlate/merge/source.h"

/* A file that cannot be merged fails the source with -EINVAL, and `failure` says why. */
void survey_input(struct source *source, const struct merge_file *files,
		  struct merge_failure *failure);

#endif
