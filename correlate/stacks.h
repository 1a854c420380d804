/* Frames, stacks, and the samples and waits that have them. Records may come in any order. */
#ifndef CORRELATE_STACKS_H
#define CORRELATE_STACKS_H

#include "correlate/ids.h"

/* Takes RECORD_FRAME, RECORD_STACK, RECORD_SAMPLE, RECORD_WAIT_STACK and RECORD_CUDA_STACK. */
void stacks_put(struct store *store, struct ids *ids, const struct record *record);

#endif
