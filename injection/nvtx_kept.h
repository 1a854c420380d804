/*
 * What one thread of a dormant job keeps for recordings that have yet to begin: its name, and its
 * outermost open ranges. Nothing here allocates.
 */
#ifndef INJECTION_NVTX_KEPT_H
#define INJECTION_NVTX_KEPT_H

#include "injection/ring.h"

#define NVTX_KEPT_RANGES 16
#define NVTX_KEPT_LENGTH 127

struct nvtx_kept_text {
	uint8_t length;
	char bytes[NVTX_KEPT_LENGTH];
};

struct nvtx_kept_range {
	const struct text *domain;
	uint64_t time;
	int depth;
	struct nvtx_kept_text name;
};

/* All zeroes is empty. */
struct nvtx_kept {
	struct nvtx_kept_text thread_name;
	unsigned int count;
	struct nvtx_kept_range ranges[NVTX_KEPT_RANGES]; /* oldest first */
};

void nvtx_kept_push(struct nvtx_kept *kept, const struct text *domain, int depth, struct text name);
void nvtx_kept_pop(struct nvtx_kept *kept, const struct text *domain, int depth);
void nvtx_kept_name_thread(struct nvtx_kept *kept, struct text name);

struct text nvtx_kept_text(const struct nvtx_kept_text *text);

#endif
