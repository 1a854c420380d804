/* Time on a CPU, which samples divide into work, collection, spinning and the like. */
#ifndef CORRELATE_WHY_RUNNING_H
#define CORRELATE_WHY_RUNNING_H

#include "correlate/why/piece.h"

/* May shorten the piece from its start. */
void running_judge(struct evidence *evidence, struct piece *piece);

/* The stack of the last sample in the span, or 0. */
int64_t running_stack_within(struct evidence *evidence, int64_t thread, const struct span *span);

/* The same, within a sampling period or two of the piece's end. */
int64_t running_nearby_stack(struct evidence *evidence, const struct piece *piece);

#endif
