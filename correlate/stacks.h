/* Frames, stacks, and the samples and waits that have them. Records may come in any order. */
#ifndef CORRELATE_STACKS_H
#define CORRELATE_STACKS_H

#include "correlate/ids.h"
#include "correlate/row_sorter.h"

struct stacks {
	struct store *store;
	struct ids *ids;
	struct row_sorter waits;
};

static inline struct stacks stacks_of(struct store *store, struct ids *ids)
{
	return (struct stacks){ store, ids, row_sorter_by(store, 2) };
}

void stacks_free(struct stacks *stacks);

/* Takes RECORD_FRAME, RECORD_STACK, RECORD_SAMPLE, RECORD_WAIT_STACK and RECORD_CUDA_STACK. */
void stacks_put(struct stacks *stacks, const struct record *record);

void stacks_finish(struct stacks *stacks);

#endif
