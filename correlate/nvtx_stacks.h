/* Pairs one GPU client's NVTX pushes with their pops, for each thread and domain. */
#ifndef CORRELATE_NVTX_STACKS_H
#define CORRELATE_NVTX_STACKS_H

#include "correlate/ids.h"
#include "correlate/row_sorter.h"

struct nvtx_stacks {
	struct store *store;
	struct ids *ids;
	struct row_sorter *ranges; /* for nvtx_ranges.h */
	uint64_t client;
	struct key_map innermost; /* by thread and domain; only where a range is open */
	uint64_t unpaired;        /* pushes and pops whose partner was lost */
};

void nvtx_stacks_push(struct nvtx_stacks *stacks, const struct record_nvtx_push *push);
void nvtx_stacks_pop(struct nvtx_stacks *stacks, const struct record_nvtx_pop *pop);

/* Writes the ranges still open as unfinished at `end`, and frees them. */
void nvtx_stacks_finish(struct nvtx_stacks *stacks, int64_t end);

#endif
