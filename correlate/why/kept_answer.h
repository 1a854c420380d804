/*
 * The answer for all of a GPU's time, which a conversion works out anyway. Keeping it makes the
 * commonest question as quick on a large trace as on a small one.
 */
#ifndef CORRELATE_WHY_KEPT_ANSWER_H
#define CORRELATE_WHY_KEPT_ANSWER_H

#include "correlate/why/why.h"

void kept_answer_write(struct store *store, int64_t gpu, struct answer *answer);

/* False if there is none, or another version of the analysis gave it. */
bool kept_answer_read(struct store *store, int64_t gpu, struct answer *answer);

#endif
