/*
 * How a job talks to the benchmark. It prints its pid, and then for each line on stdin takes one
 * step and prints what that took, as JSON. So no tracer's start or end is ever inside a step.
 */
#ifndef TESTS_BENCH_STEPS_H
#define TESTS_BENCH_STEPS_H

#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

static inline long switches_so_far(void)
{
	struct rusage usage;

	MUST(getrusage(RUSAGE_SELF, &usage) == 0);
	return usage.ru_nvcsw + usage.ru_nivcsw;
}

/* A step may print members of its own, each followed by a comma. */
static inline int take_steps(void (*step)(long count), long count)
{
	clockid_t tracer_clock;
	char line[8];

	MUST(clock_getcpuclockid(getppid(), &tracer_clock) == 0);
	MUST(printf("%d\n", getpid()) > 0 && fflush(stdout) == 0);
	while (fgets(line, sizeof(line), stdin)) {
		MUST(putchar('{') != EOF);

		const long switches = switches_so_far();
		const int64_t tracer_cpu = clock_ns(tracer_clock);
		const int64_t wall = clock_ns(CLOCK_MONOTONIC);
		const int64_t cpu = clock_ns(CLOCK_PROCESS_CPUTIME_ID);

		step(count);
		MUST(printf("\"cpu_ns\": %" PRId64 ", \"wall_ns\": %" PRId64
			    ", \"tracer_cpu_ns\": %" PRId64 ", \"switches\": %ld}\n",
			    clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu,
			    clock_ns(CLOCK_MONOTONIC) - wall, clock_ns(tracer_clock) - tracer_cpu,
			    switches_so_far() - switches) > 0);
		MUST(fflush(stdout) == 0);
	}
	return EXIT_SUCCESS;
}

#endif
