/*
 * steady_calls: makes a known number of getppid() calls, in forked children, in short threads and
 * in its main thread, until its input ends. Then it prints that number. The file `rounds` gets the
 * wall times of each round and the count after it, from which the count in any window follows.
 */
#include <poll.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define CALLS_EACH 100
#define PAUSE_MS   10

static void *call(void *unused)
{
	for (int i = 0; i < CALLS_EACH; i++)
		(void)getppid();
	return unused;
}

static long run_round(void)
{
	const pid_t child = fork();
	pthread_t thread;

	MUST(child >= 0);
	call(NULL);
	if (child == 0)
		_exit(0);
	MUST(pthread_create(&thread, NULL, call, NULL) == 0);
	MUST(pthread_join(thread, NULL) == 0);
	MUST(waitpid(child, NULL, 0) == child);
	return 3L * CALLS_EACH;
}

int main(void)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };
	FILE *const rounds = fopen("rounds", "we");
	long count = 0;

	MUST(rounds);
	do {
		const long long began = clock_ns(CLOCK_REALTIME);

		count += run_round();
		MUST(fprintf(rounds, "%lld %lld %ld\n", began, (long long)clock_ns(CLOCK_REALTIME),
			     count) > 0 &&
		     fflush(rounds) == 0);
	} while (poll(&input, 1, PAUSE_MS) == 0);
	printf("%ld\n", count);
	return 0;
}
