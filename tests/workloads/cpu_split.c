/* usage: cpu_split MS. Spends 60%, 30% and 10% of that much CPU time in three functions. */
#include "workload.h"

/* Each has a loop of its own, so that it is the innermost frame of its samples. */
static inline __attribute__((always_inline)) void spin(int64_t ns)
{
	const int64_t end = clock_ns(CLOCK_THREAD_CPUTIME_ID) + ns;

	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end) {
		for (volatile int i = 0; i < 200000; i++)
			continue;
	}
}

static __attribute__((noinline)) void sixty(int64_t total_ns)
{
	spin(total_ns * 6 / 10);
}

static __attribute__((noinline)) void thirty(int64_t total_ns)
{
	spin(total_ns * 3 / 10);
}

static __attribute__((noinline)) void ten(int64_t total_ns)
{
	spin(total_ns / 10);
}

int main(int argc, char **argv)
{
	const int64_t total_ns = number_argument(argc, argv, 1) * MS;

	sixty(total_ns);
	thirty(total_ns);
	ten(total_ns);
	return 0;
}
