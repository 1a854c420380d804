/* Gives an input's processes, threads and GPUs their rows, which earlier inputs may have made. */
#ifndef CORRELATE_MERGE_IDENTITIES_H
#define CORRELATE_MERGE_IDENTITIES_H

#include "correlate/merge/source.h"

/* `rank` goes to the traced processes if none has one, unless it is negative. */
void identities_map(struct source *source, int64_t rank);

#endif
