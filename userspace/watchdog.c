#include "userspace/watchdog.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/arguments.h"
#include "userspace/blocked_call.h"
#include "userspace/message.h"
#include "userspace/record/clock.h"
#include "userspace/writable.h"

#define LIMIT_VARIABLE   "GTRACE_TIMEOUT"
#define DEFAULT_LIMIT_NS (120 * NS_PER_S)
#define WARN_AFTER_NS    (15 * NS_PER_S)
#define TICK_NS          (500 * NS_PER_MS)
/* Waits that are bounded otherwise wake at least once a second. */
#define LEAST_LIMIT_NS (2 * NS_PER_S)

static struct {
	clockid_t main_clock;
	uint64_t limit;
	int failure_status;
	atomic_bool stopped;
	_Atomic uint64_t waited; /* in ticks' time, so that being stopped does not count */
} watchdog;

static unsigned long seconds_waited(void)
{
	return watchdog.waited / NS_PER_S;
}

static void *warn(void *unused)
{
	message_warning("still waiting after %lu s in %s; check that its disk or server is alive",
			seconds_waited(), blocked_call_of(getpid()).text);
	return unused;
}

static void *give_notice(void *unused)
{
	message_error(
		"gave up after %lu s in %s; check that its disk or server is alive, or raise " LIMIT_VARIABLE,
		seconds_waited(), blocked_call_of(getpid()).text);
	return unused;
}

/* In a thread of its own, since stderr may be on the same dead server. */
static void speak(void *(*say)(void *unused))
{
	struct timespec deadline = { 0 };
	pthread_t speaker;

	if (pthread_create(&speaker, NULL, say, NULL))
		return;
	(void)clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec++;
	if (pthread_clockjoin_np(speaker, NULL, CLOCK_MONOTONIC, &deadline))
		(void)pthread_detach(speaker);
}

/* To a shell or a batch system, our end would be the job's. */
static bool job_is_running(void)
{
	siginfo_t exited = { 0 };

	return waitid(P_ALL, 0, &exited, WEXITED | WNOHANG | WNOWAIT) == 0 && !exited.si_pid;
}

static bool main_thread_has_run(struct timespec *last)
{
	const struct timespec before = *last;

	return clock_gettime(watchdog.main_clock, last) || last->tv_nsec != before.tv_nsec ||
	       last->tv_sec != before.tv_sec;
}

static void *watch(void *unused)
{
	struct timespec cpu_time = { 0 };
	bool warned = false;

	while (!watchdog.stopped) {
		if (main_thread_has_run(&cpu_time) || !is_writable_within(STDOUT_FILENO, 0)) {
			watchdog.waited = 0;
			warned = false;
		} else if (watchdog.waited >= watchdog.limit && !job_is_running()) {
			speak(give_notice);
			_exit(watchdog.failure_status);
		} else if (watchdog.waited >= MIN(WARN_AFTER_NS, watchdog.limit) && !warned) {
			speak(warn);
			warned = true;
		}
		/* With signals blocked it cannot fail. */
		(void)usleep(TICK_NS / 1000);
		watchdog.waited += TICK_NS;
	}
	return unused;
}

static int read_limit(void)
{
	const char *const text = getenv(LIMIT_VARIABLE);

	watchdog.limit = DEFAULT_LIMIT_NS;
	if (text && *text && arguments_duration(LIMIT_VARIABLE, text, NS_PER_S, &watchdog.limit))
		return -EINVAL;
	watchdog.limit = watchdog.limit ? MAX(watchdog.limit, LEAST_LIMIT_NS) : UINT64_MAX;
	return 0;
}

int watchdog_start(int failure_status)
{
	sigset_t all, previous;
	pthread_t thread;

	if (read_limit())
		return -EINVAL;
	watchdog.failure_status = failure_status;
	/* Where there can be no thread, working unwatched is better than not working. */
	if (pthread_getcpuclockid(pthread_self(), &watchdog.main_clock) || sigfillset(&all) ||
	    pthread_sigmask(SIG_SETMASK, &all, &previous))
		return 0;
	if (pthread_create(&thread, NULL, watch, NULL) == 0) {
		(void)pthread_setname_np(thread, "gtrace-watchdog");
		(void)pthread_detach(thread);
	}
	(void)pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return 0;
}

uint64_t watchdog_limit(void)
{
	return watchdog.limit;
}

void watchdog_stop(void)
{
	watchdog.stopped = true;
}
