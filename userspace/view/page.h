/* A trace as one HTML file: the viewer of page/, which is part of the program, and its data. */
#ifndef USERSPACE_VIEW_PAGE_H
#define USERSPACE_VIEW_PAGE_H

#include "userspace/report/reader.h"

struct page {
	char *html; /* to free(), even after a failure */
	size_t size;
	uint64_t event_count;
	size_t item_count; /* fewer, if some were merged */
};

/* Returns 0, or a negative errno once it has printed one line. */
int page_make(struct page *page, struct reader *reader, size_t items_max);

#endif
