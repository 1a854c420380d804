/*
 * How far each input's clock is from the others'. A collective ends at one instant on every rank,
 * so its ends show the error. No time is moved because of it.
 */
#ifndef CORRELATE_MERGE_CLOCK_ERROR_H
#define CORRELATE_MERGE_CLOCK_ERROR_H

#include "correlate/store.h"

/* Fills in `input.clock_error_ns` and `clock_matches`, once the operations are copied. */
void clock_error_measure(struct store *store);

#endif
