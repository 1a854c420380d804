/*
 * job reads COUNT     reads one byte of /dev/zero that many times
 * job storm MS        does so for that long
 * job pipe COUNT      passes a byte to a second thread and back
 * job turns COUNT     takes turns with a second thread, by a condition variable
 * job sleep MS
 * job run CMD..       runs a command on all CPUs but one
 */
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>

#include "tests/bench/steps.h"

#define STORM_BATCH 1000

static char **command;
static int zero;
static int there[2];
static int back[2];

static void read_bytes(long count)
{
	char byte;

	for (long i = 0; i < count; i++)
		MUST(read(zero, &byte, 1) == 1);
}

static void storm(long ms)
{
	const int64_t end = clock_ns(CLOCK_MONOTONIC) + ms * MS;
	long count = 0;

	for (; clock_ns(CLOCK_MONOTONIC) < end; count += STORM_BATCH)
		read_bytes(STORM_BATCH);
	MUST(printf("\"count\": %ld, ", count) > 0);
}

static void *echo_bytes(void *count)
{
	char byte;

	for (long i = *(const long *)count; i > 0; i--)
		MUST(read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1);
	return NULL;
}

static void pass_bytes(long count)
{
	pthread_t echo;
	char byte = 0;

	MUST(pthread_create(&echo, NULL, echo_bytes, &count) == 0);
	for (long i = 0; i < count; i++)
		MUST(write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1);
	MUST(pthread_join(echo, NULL) == 0);
}

static void wait_for_turns(long count, int side)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
	static _Atomic int turn;

	for (long i = 0; i < count; i++) {
		MUST(pthread_mutex_lock(&mutex) == 0);
		while (turn != side)
			MUST(pthread_cond_wait(&changed, &mutex) == 0);
		turn = !side;
		MUST(pthread_mutex_unlock(&mutex) == 0 && pthread_cond_signal(&changed) == 0);
	}
}

static void *take_second_turns(void *count)
{
	wait_for_turns(*(const long *)count, 1);
	return NULL;
}

static void take_turns(long count)
{
	pthread_t second;

	MUST(pthread_create(&second, NULL, take_second_turns, &count) == 0);
	wait_for_turns(count, 0);
	MUST(pthread_join(second, NULL) == 0);
}

static void sleep_ms(long ms)
{
	sleep_ns(ms * MS);
}

static void run_command(long unused)
{
	pid_t child;
	int status;

	(void)unused;
	MUST(posix_spawnp(&child, command[0], NULL, NULL, command, environ) == 0);
	MUST(waitpid(child, &status, 0) == child && status == 0);
}

static void leave_one_cpu_free(void)
{
	cpu_set_t cpus;
	size_t first = 0;

	MUST(sched_getaffinity(0, sizeof(cpus), &cpus) == 0);
	while (!CPU_ISSET(first, &cpus))
		first++;
	if (CPU_COUNT(&cpus) > 1)
		CPU_CLR(first, &cpus);
	MUST(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*step)(long count);
	} loops[] = {
		{ "reads", read_bytes }, { "storm", storm },    { "pipe", pass_bytes },
		{ "turns", take_turns }, { "sleep", sleep_ms },
	};
	const long count = number_argument(argc, argv, 2);

	if (strcmp(argv[1], "run") == 0) {
		command = argv + 2;
		leave_one_cpu_free();
		return take_steps(run_command, 0);
	}
	zero = open("/dev/zero", O_RDONLY);
	MUST(zero >= 0 && pipe(there) == 0 && pipe(back) == 0);
	/* Across two CPUs, a round trip would mostly measure how an idle one wakes. */
	stay_on_this_cpu();
	for (size_t i = 0; i < sizeof(loops) / sizeof(loops[0]); i++)
		if (strcmp(argv[1], loops[i].name) == 0)
			return take_steps(loops[i].step, count);
	errx(EXIT_FAILURE, "unknown job %s", argv[1]);
}
