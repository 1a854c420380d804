/* What the small test programs share. */
#ifndef TESTS_WORKLOADS_WORKLOAD_H
#define TESTS_WORKLOADS_WORKLOAD_H

#include <err.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MS 1000000LL

#define MUST(condition) must(condition, #condition)

static inline void must(bool condition, const char *text)
{
	if (!condition)
		err(EXIT_FAILURE, "%s", text);
}

static inline long number_argument(int argc, char **argv, int index)
{
	if (index >= argc)
		errx(EXIT_FAILURE, "argument %d is missing", index);
	return strtol(argv[index], NULL, 10);
}

static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	MUST(clock_gettime(clock, &now) == 0);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static inline void sleep_ns(int64_t ns)
{
	MUST(nanosleep(&(struct timespec){ ns / (1000 * MS), ns % (1000 * MS) }, NULL) == 0);
}

/* Threads started later stay there too. */
static inline void stay_on_this_cpu(void)
{
	const int cpu = sched_getcpu();
	cpu_set_t cpus;

	MUST(cpu >= 0);
	CPU_ZERO(&cpus);
	CPU_SET((size_t)cpu, &cpus);
	MUST(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
}

/* Uses this much CPU time, nearly all of it in user mode. */
static inline void burn_ns(int64_t ns)
{
	const int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end) {
		for (volatile int i = 0; i < 100000; i++)
			continue;
	}
}

#endif
