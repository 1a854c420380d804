/*
 * Notices a profiler that has taken CUPTI over without subscribing, as torch.profiler does. CUPTI
 * gives no error: the buffers go elsewhere from then on, and the clock may be replaced. Each check
 * returns what gave the rival away, or NULL. One thread at a time.
 */
#ifndef INJECTION_CUPTI_RIVAL_H
#define INJECTION_CUPTI_RIVAL_H

#include <stdbool.h>

#include "injection/protocol.h"

/* All zeroes to begin with. */
struct cupti_rival {
	struct protocol_clock reading;
	double odd_rate;         /* of the clock up to that reading, or 0 if it kept time */
	uint64_t witnessed_call; /* as known at the previous flush */
};

/* Takes the reading that follows a flush. */
const char *cupti_rival_check_clock(struct cupti_rival *rival,
				    const struct protocol_clock *reading);

/* Whether the last reading may be from a rival's clock. The next one tells. */
bool cupti_rival_suspects_clock(const struct cupti_rival *rival);

/* Call it after a flush, with the result of cupti_calls_last_witnessed() from before it. */
const char *cupti_rival_check_buffers(struct cupti_rival *rival, uint64_t witnessed_call,
				      bool forced);

#endif
