/* The summaries of docs/schema.md. Each large table is read once, in the order it is stored in. */
#ifndef CORRELATE_SUMMARIES_H
#define CORRELATE_SUMMARIES_H

#include "correlate/store.h"

/* Call it once the events' rows are final. */
void summaries_write(struct store *store);

#endif
