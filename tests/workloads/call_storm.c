/* call_storm THREADS CALLS [wait]: getppid() CALLS times a thread; "wait" pauses around them. */
#include <pthread.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define THREADS_MAX 64

static long calls;

static void *storm(void *unused)
{
	for (long i = 0; i < calls; i++)
		(void)getppid();
	return unused;
}

static void hold(const char *line)
{
	char byte;

	MUST(puts(line) >= 0 && fflush(stdout) == 0);
	MUST(read(STDIN_FILENO, &byte, 1) >= 0);
}

int main(int argc, char **argv)
{
	const long count = number_argument(argc, argv, 1);
	pthread_t threads[THREADS_MAX];

	calls = number_argument(argc, argv, 2);
	MUST(count <= THREADS_MAX);
	if (argc > 3)
		hold("ready");
	for (long i = 1; i < count; i++)
		MUST(pthread_create(&threads[i], NULL, storm, NULL) == 0);
	storm(NULL);
	for (long i = 1; i < count; i++)
		MUST(pthread_join(threads[i], NULL) == 0);
	if (argc > 3)
		hold("done");
	return 0;
}
