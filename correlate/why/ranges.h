/* In an import, which has no waits, ranges say what a thread was doing. */
#ifndef CORRELATE_WHY_RANGES_H
#define CORRELATE_WHY_RANGES_H

#include "correlate/store.h"

/*
 * Fills why_operator with stretches that do not overlap. Each names the outermost operator, which
 * is the one that the program called, or else the innermost range of any other kind.
 */
void ranges_flatten(struct store *store);

#endif
