/*
 * spinners THREADS ROUNDS BURN_MS SLEEP_MS: threads that share one CPU burn and sleep in turn. Each
 * ends by printing its tid and its CPU time in ns, as the kernel counts it.
 */
#include <pthread.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define THREADS_MAX 8

static long rounds;
static long burn_ms;
static long sleep_ms;

static void *spin(void *unused)
{
	for (long i = 0; i < rounds; i++) {
		burn_ns(burn_ms * MS);
		if (sleep_ms)
			sleep_ns(sleep_ms * MS);
	}
	printf("%d %ld\n", gettid(), (long)clock_ns(CLOCK_THREAD_CPUTIME_ID));
	return unused;
}

int main(int argc, char **argv)
{
	const long count = number_argument(argc, argv, 1);
	pthread_t threads[THREADS_MAX];

	rounds = number_argument(argc, argv, 2);
	burn_ms = number_argument(argc, argv, 3);
	sleep_ms = number_argument(argc, argv, 4);
	MUST(count <= THREADS_MAX);
	stay_on_this_cpu();
	for (long i = 0; i < count; i++)
		MUST(pthread_create(&threads[i], NULL, spin, NULL) == 0);
	for (long i = 0; i < count; i++)
		MUST(pthread_join(threads[i], NULL) == 0);
	return 0;
}
