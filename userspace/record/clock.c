#include "userspace/record/clock.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static uint64_t read_clock(clockid_t id)
{
	struct timespec now = { 0 };

	/* It fails only for a clock that does not exist. */
	(void)clock_gettime(id, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static int64_t namespace_offset(void)
{
	static const char label[] = "monotonic";
	FILE *const file = fopen("/proc/self/timens_offsets", "re");
	char line[128];
	int64_t offset = 0;

	if (!file)
		return 0;
	while (fgets(line, sizeof(line), file)) {
		char *end;

		if (strncmp(line, label, strlen(label)) != 0)
			continue;
		offset = strtoll(line + strlen(label), &end, 10) * (int64_t)NS_PER_S;
		offset += strtoll(end, NULL, 10);
	}
	(void)fclose(file);
	return offset;
}

uint64_t clock_now(void)
{
	static bool known;
	static int64_t offset;

	if (!known) {
		offset = namespace_offset();
		known = true;
	}
	return read_clock(CLOCK_MONOTONIC) - (uint64_t)offset;
}

uint64_t clock_wall(void)
{
	return read_clock(CLOCK_REALTIME);
}

uint64_t clock_since_boot(void)
{
	return read_clock(CLOCK_BOOTTIME);
}

uint64_t clock_thread_cpu(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}
