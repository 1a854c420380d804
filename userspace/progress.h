/* A progress bar on stderr, drawn only on a terminal, once a conversion has taken a while. */
#ifndef USERSPACE_PROGRESS_H
#define USERSPACE_PROGRESS_H

#include <stdint.h>

#include "correlate/convert.h"

/* Start from all zeros. */
struct progress {
	/* Optional, and called often. Returning false cancels the work. */
	bool (*may_continue)(void *context);
	void *context;
	bool is_hidden; /* as for work beside a job, whose terminal it is */

	uint64_t next_draw_ms;
	unsigned int draws;
};

struct convert_progress progress_begin(struct progress *progress);

/* Clears the line. The bar comes back if the work goes on. */
void progress_erase(struct progress *progress);

#endif
