/* Choosing what `gtrace why` explains, and getting the answers. */
#ifndef USERSPACE_WHY_SUBJECTS_H
#define USERSPACE_WHY_SUBJECTS_H

#include "userspace/why/inquiry.h"

/* At most one is given. The reader's filter chooses the threads and the time. */
struct question {
	bool has_gpu;
	int64_t gpu;
	const char *range;
	const char *function;
};

/* False if there is nothing to explain. Failures are the inquiry's. */
bool subjects_add(struct inquiry *inquiry, const struct question *question);

/* Insists on a subject. Returns 0, or a negative errno once it has printed one line. */
int subjects_answer(struct inquiry *inquiry, const struct question *question);

#endif
