/* Keeping a record beyond the call that lent it. */
#ifndef CORRELATE_RECORD_COPY_H
#define CORRELATE_RECORD_COPY_H

#include <stddef.h>

#include "correlate/records.h"

/* The bytes that its strings and its list of keys take. */
size_t record_borrowed_size(const struct record *record);

/*
 * Moves those into `room`, which is aligned as by malloc(), or drops them if that is NULL.
 * A histogram is always dropped.
 */
void record_stop_borrowing(struct record *record, void *room);

#endif
