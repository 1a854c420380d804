/* CUPTI's own clock: the wall clock at the library's loading, then offset, drifting and stepped. */
#include <stdlib.h>
#include <time.h>

#include "tests/fake_cuda/fake_cupti.h"

#define MAX_STEPS     16
#define STEP_DELAY_NS 50000000

static _Atomic CUpti_TimestampCallbackFunc replacement;
static int64_t loaded_at;
static int64_t offset;
static int64_t drift_ppm;
static struct step {
	int64_t flushes;
	int64_t size;
	_Atomic int64_t time; /* 0 until it is fixed */
} steps[MAX_STEPS];

int64_t fake_setting(const char *name)
{
	const char *const value = getenv(name);

	return value ? strtoll(value, NULL, 10) : 0;
}

/* "N:NS,N:NS": soon after the Nth flush, the clock jumps by so many ns. */
static void read_steps(const char *text)
{
	for (size_t i = 0; text && *text; i++) {
		char *end;

		if (i == MAX_STEPS)
			abort();
		steps[i].flushes = strtoll(text, &end, 10);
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
		if (steps[i].time && time >= steps[i].time)
			shown += steps[i].size;
	return (uint64_t)shown;
}

/* Counted from a reading, so that a reader that is held up still sees the clock between steps. */
static void schedule_steps(void)
{
	for (size_t i = 0; i < MAX_STEPS && steps[i].size; i++)
		if (!steps[i].time && fake_cupti_flushes() >= steps[i].flushes)
			steps[i].time = fake_now() + STEP_DELAY_NS;
}

CUptiResult cuptiGetTimestamp(uint64_t *timestamp)
{
	schedule_steps();
	*timestamp = replacement ? replacement() : fake_cupti_time(fake_now());
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc funcTimestamp)
{
	replacement = funcTimestamp;
	return CUPTI_SUCCESS;
}
