#ifndef CORRELATE_PERIOD_H
#define CORRELATE_PERIOD_H

#include "correlate/store.h"

struct period {
	int64_t start;
	int64_t end; /* the first instant that is left out */
};

static inline struct period period_of(struct cell start, struct cell duration)
{
	return (struct period){ store_cell_time(start),
				store_cell_time(start) + store_cell_time(duration) };
}

#endif
