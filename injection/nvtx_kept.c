#include "injection/nvtx_kept.h"

#include <string.h>

#include "injection/process.h"

static void keep_text(struct nvtx_kept_text *to, struct text text)
{
	to->length = (uint8_t)(text.length < NVTX_KEPT_LENGTH ? text.length : NVTX_KEPT_LENGTH);
	if (to->length)
		memcpy(to->bytes, text.bytes, to->length);
}

void nvtx_kept_push(struct nvtx_kept *kept, const struct text *domain, int depth, struct text name)
{
	struct nvtx_kept_range *range;

	if (kept->count == NVTX_KEPT_RANGES)
		return;
	range = &kept->ranges[kept->count++];
	range->domain = domain;
	range->time = process_now();
	range->depth = depth;
	keep_text(&range->name, name);
}

void nvtx_kept_pop(struct nvtx_kept *kept, const struct text *domain, int depth)
{
	for (unsigned int i = kept->count; i > 0; i--) {
		struct nvtx_kept_range *const range = &kept->ranges[i - 1];

		if (range->domain == domain && range->depth == depth) {
			memmove(range, range + 1, (kept->count-- - i) * sizeof(*range));
			return;
		}
	}
}

void nvtx_kept_name_thread(struct nvtx_kept *kept, struct text name)
{
	keep_text(&kept->thread_name, name);
}

struct text nvtx_kept_text(const struct nvtx_kept_text *text)
{
	return (struct text){ text->bytes, text->length };
}
