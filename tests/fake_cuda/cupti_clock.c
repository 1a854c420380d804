/* CUPTI's own clock: the wall clock when the library was loaded, then offset, drifting and stepped.
 */
#include <stdlib.h>
#include <time.h>

#include "tests/fake_cuda/fake_cupti.h"

#define MAX_STEPS 16

static _Atomic CUpti_TimestampCallbackFunc replacement;
static int64_t loaded_at;
static int64_t offset;
static int64_t drift_ppm;
static struct step {
	int64_t after;
	int64_t size;
} steps[MAX_STEPS];

int64_t fake_setting(const char *name)
{
	const char *const value = getenv(name);

	return value ? strtoll(value, NULL, 10) : 0;
}

/* "MS:NS,MS:NS": so many ms after loading, the clock jumps by so many ns. */
static void read_steps(const char *text)
{
	for (size_t i = 0; text && *text; i++) {
		char *end;

		if (i == MAX_STEPS)
			abort();
		steps[i].after = strtoll(text, &end, 10) * 1000000;
		if (*end != ':')
			abort();
		steps[i].size = strtoll(end + 1, &end, 10);
		text = end + (*end == ',');
	}
}

__attribute__((constructor)) static void set_clock(void)
{
	struct timespec wall;

	if (clock_gettime(CLOCK_REALTIME, &wall))
		abort();
	loaded_at = fake_now();
	offset = wall.tv_sec * FAKE_NS_PER_S + wall.tv_nsec + fake_setting("FAKE_CUPTI_OFFSET_NS");
	drift_ppm = fake_setting("FAKE_CUPTI_DRIFT_PPM");
	read_steps(getenv("FAKE_CUPTI_STEPS"));
}

uint64_t fake_cupti_time(int64_t time)
{
	const int64_t elapsed = time - loaded_at;
	int64_t shown = offset + elapsed + elapsed * drift_ppm / 1000000;

	for (size_t i = 0; i < MAX_STEPS; i++)
		if (elapsed >= steps[i].after)
			shown += steps[i].size;
	return (uint64_t)shown;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
	*timestamp = replacement ? replacement() : fake_cupti_time(fake_now());
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
	replacement = funcTimestamp;
	return CUPTI_SUCCESS;
}
