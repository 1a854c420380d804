/*
 * The summaries of CUDA calls, GPU operations and NVTX ranges. Each table is read once, in the
 * order it is stored in. For a large timeline a side thread does that, into a database of its own,
 * so that the caller can go on using the store. Failures go to the store.
 */
#ifndef CORRELATE_GPU_SUMMARIES_H
#define CORRELATE_GPU_SUMMARIES_H

#include "correlate/store.h"

struct gpu_summaries;

/*
 * The three tables must not change from here on. `tables_sql` makes those of the summaries. Returns
 * NULL if there is nothing to summarise, and after a failure.
 */
struct gpu_summaries *gpu_summaries_begin(struct store *store, const char *tables_sql);

/* Fills the store's own tables, and frees `summaries`, which may be NULL. */
void gpu_summaries_finish(struct gpu_summaries *summaries);

#endif
