#include "injection/cupti_rival.h"

#include "injection/cupti_buffers.h"

#define RATE_TOLERANCE 0.1
/* A rate counts only if the two brackets are at most this share of the time between them. */
#define BRACKET_SHARE 0.02

static bool is_near(double rate, double expected)
{
	return rate > expected * (1 - RATE_TOLERANCE) && rate < expected * (1 + RATE_TOLERANCE);
}

/* A step bends the rate once. A counter of CPU cycles bends it alike every time. */
const char *cupti_rival_check_clock(struct cupti_rival *rival, const struct protocol_clock *reading)
{
	const struct protocol_clock previous = rival->reading;
	const double earlier_rate = rival->odd_rate;
	const double elapsed = (double)(reading->before - previous.before);
	const uint64_t doubt = reading->after - reading->before + previous.after - previous.before;
	double rate;

	rival->reading = *reading;
	if (!previous.before || (double)doubt >= elapsed * BRACKET_SHARE)
		return NULL;
	rate = (double)(reading->gpu_time - previous.gpu_time) / elapsed;
	rival->odd_rate = is_near(rate, 1) ? 0 : rate;
	return is_near(rival->odd_rate, earlier_rate) ? "its clock was replaced" : NULL;
}

bool cupti_rival_suspects_clock(const struct cupti_rival *rival)
{
	return rival->odd_rate > 0;
}

/*
 * A call's record is in a buffer that is still lent, or that came back after the call began. The
 * record is written a moment after the callback, so a call is judged one flush later.
 */
const char *cupti_rival_check_buffers(struct cupti_rival *rival, uint64_t witnessed_call,
				      bool forced)
{
	const uint64_t call = forced ? witnessed_call : rival->witnessed_call;
	const bool may_be_lent = !forced && cupti_buffers_held_since(UINT64_MAX) != UINT64_MAX;

	rival->witnessed_call = witnessed_call;
	return call > cupti_buffers_last_contact() && !may_be_lent ? "its buffers go elsewhere"
								   : NULL;
}
