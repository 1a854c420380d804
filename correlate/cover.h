/* The union of intervals that come in order of their starts. Sums wrap, if a trace is damaged. */
#ifndef CORRELATE_COVER_H
#define CORRELATE_COVER_H

#include <stdbool.h>
#include <stdint.h>

#include "correlate/macros.h"

/* All zeros is empty. */
struct cover {
	bool begun;
	int64_t start;
	int64_t end;
	uint64_t ns;
};

static inline void cover_add(struct cover *cover, int64_t start, int64_t end)
{
	if (!cover->begun)
		*cover = (struct cover){ true, start, start, 0 };
	if (end > MAX(start, cover->end))
		cover->ns += (uint64_t)end - (uint64_t)MAX(start, cover->end);
	cover->end = MAX(cover->end, end);
}

#endif
