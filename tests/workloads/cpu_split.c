/* usage: cpu_split MS. Spends 60%, 30% and 10% of that much CPU time in three functions. */
#include "workload.h"

/* So that a stretch without samples, as when a host holds the CPU, costs each function alike. */
#define ROUNDS 10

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
	const int64_t round_ns = number_argument(argc, argv, 1) * MS / ROUNDS;

	for (int round = 0; round < ROUNDS; round++) {
		sixty(round_ns);
		thirty(round_ns);
		ten(round_ns);
	}
	return 0;
}
