/*
 * usage: job STEP[=NUMBER]..
 *
 * A CUDA and NVTX program whose steps are its arguments, as in: job threads=4 kernels=100 _exit
 */
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/fake_cuda/job.h"

#define MAX_THREADS 256

struct action {
	void (*run)(long number);
	long number;
};

static char **remaining;
static pthread_barrier_t all_done;

static struct action next_action(void);

static void *run_in_thread(void *argument)
{
	const struct action *const action = argument;

	action->run(action->number);
	pthread_barrier_wait(&all_done);
	return NULL;
}

static void run_together(struct action *action, long count)
{
	pthread_t threads[MAX_THREADS];

	expect(count > 0 && count <= MAX_THREADS, "thread count");
	expect(pthread_barrier_init(&all_done, NULL, (unsigned int)count) == 0, "barrier");
	for (long i = 0; i < count; i++)
		expect(pthread_create(&threads[i], NULL, run_in_thread, action) == 0, "thread");
	for (long i = 0; i < count; i++)
		expect(pthread_join(threads[i], NULL) == 0, "join");
	pthread_barrier_destroy(&all_done);
}

/* Takes the next step in this many threads, none of which exits before all have taken it. */
static void in_threads(long count)
{
	struct action action = next_action();

	run_together(&action, count);
}

/* Takes the next step in this many threads, one after another. */
static void in_successive_threads(long count)
{
	struct action action = next_action();

	for (long i = 0; i < count; i++)
		run_together(&action, 1);
}

/* The child takes this many steps and exits. The parent waits, and skips them. */
static void take_steps_in(pid_t child, long count)
{
	int status;

	expect(child >= 0, "fork");
	for (long i = 0; i < count; i++) {
		const struct action action = next_action();

		if (child == 0)
			action.run(action.number);
	}
	if (child == 0)
		exit(0);
	expect(waitpid(child, &status, 0) == child && status == 0, "the child");
}

static void in_child(long count)
{
	take_steps_in(fork(), count);
}

/* No atfork handler runs. */
static void in_raw_child(long count)
{
	take_steps_in(_Fork(), count);
}

static void exec_the_rest(long unused)
{
	(void)unused;
	execv("/proc/self/exe", remaining - 1);
	err(1, "exec");
}

static void exit_abruptly(long status)
{
	_exit((int)status);
}

static void raise_signal(long number)
{
	expect(raise((int)number) == 0, "raise");
}

static void sleep_ms(long ms)
{
	expect(usleep((useconds_t)ms * 1000) == 0, "sleep");
}

/* Prints "waiting", and reads a line. */
static void wait_for_test(long unused)
{
	char line[16];

	(void)unused;
	puts("waiting");
	expect(fgets(line, sizeof(line), stdin), "a line on stdin");
}

/* As a daemon might: closes all that it did not open, and puts a file under those numbers. */
static void reuse_descriptors(long count)
{
	closefrom(STDERR_FILENO + 1);
	for (long i = 0; i < count; i++)
		expect(open("reused", O_WRONLY | O_CREAT | O_APPEND, 0600) >= 0, "open");
}

/* Prints what an injected library could disturb. glibc keeps two signals for its threads. */
static void describe_process(long unused)
{
	DIR *const directory = opendir("/proc/self/fd");
	sigset_t blocked;

	(void)unused;
	expect(directory && pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0, "describe");
	for (const struct dirent *entry; (entry = readdir(directory));)
		printf("descriptor %s\n", entry->d_name);
	closedir(directory);
	for (int number = 1; number <= SIGRTMAX; number++) {
		struct sigaction action;

		if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL)
			printf("handles %d\n", number);
		if (sigismember(&blocked, number) == 1)
			printf("blocks %d\n", number);
	}
}

static const struct {
	const char *name;
	void (*run)(long number);
} steps[] = {
	{ "threads", in_threads },
	{ "successive-threads", in_successive_threads },
	{ "fork", in_child },
	{ "raw-fork", in_raw_child },
	{ "exec", exec_the_rest },
	{ "_exit", exit_abruptly },
	{ "raise", raise_signal },
	{ "sleep", sleep_ms },
	{ "wait", wait_for_test },
	{ "reuse-descriptors", reuse_descriptors },
	{ "describe", describe_process },
	{ "every-operation", job_every_operation },
	{ "kernels", job_kernels },
	{ "paced-kernels", job_paced_kernels },
	{ "long-kernel", job_long_kernel },
	{ "profiler", job_profiler },
	{ "train", job_train },
	{ "init", job_init },
	{ "until-quiet", job_until_quiet },
	{ "until-flushes", job_until_flushes },
	{ "until-delivered", job_until_delivered },
	{ "every-range", job_every_range },
	{ "ranges", job_ranges },
	{ "interrupted-ranges", job_interrupted_ranges },
	{ "push", job_push },
	{ "pop", job_pop },
	{ "every-resource", job_every_resource },
	{ "graph", job_graph },
	{ "orphan-kernels", job_orphan_kernels },
	{ "every-point", job_every_point },
	{ "started-ranges", job_started_ranges },
	{ "start", job_start },
	{ "end", job_end },
	{ "named", job_named },
	{ "subscribe", job_subscribe },
	{ "take-cupti-over", job_take_cupti_over },
	{ "scribble", job_scribble },
	{ "stall-common-ring", job_stall_common_ring },
};

static struct action next_action(void)
{
	const char *const word = *remaining++;
	size_t length;

	if (!word)
		errx(2, "a step is missing");
	length = strcspn(word, "=");
	for (size_t i = 0; i < sizeof(steps) / sizeof(steps[0]); i++)
		if (strlen(steps[i].name) == length && strncmp(word, steps[i].name, length) == 0)
			return (struct action){ steps[i].run,
						word[length] ? strtol(word + length + 1, NULL, 10)
							     : 0 };
	errx(2, "unknown step %s", word);
}

int main(int argc, char **argv)
{
	expect(argc > 0 && setvbuf(stdout, NULL, _IOLBF, 0) == 0, "setvbuf");
	for (remaining = argv + 1; *remaining;) {
		const struct action action = next_action();

		action.run(action.number);
	}
	return 0;
}
