/*
 * Has a thread wait about a second in each of the C library's ways. For each it prints: the tid,
 * the function that waited, the library function that it called, the line, and the least and the
 * most ns that its syscall can have taken.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "tests/workloads/workload.h"

#define WAIT_MS   1000
#define OWN_FRAME __attribute__((noinline, used))

struct wait {
	pid_t tid;
	const char *waiter;
	const char *function;
	int line;
	int64_t ns; /* negative while it waits */
};

#define TIMED(name, condition)                                                    \
	do {                                                                      \
		*wait = (struct wait){ own_tid(), __func__, #name, __LINE__, 0 }; \
		wait->ns = -clock_ns(CLOCK_MONOTONIC);                            \
		MUST(condition);                                                  \
		wait->ns += clock_ns(CLOCK_MONOTONIC);                            \
	} while (0)

/* The main thread holds or withholds these. */
static pthread_mutex_t held_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t held_rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t condition_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static bool released;
static pthread_barrier_t barrier;
static sem_t semaphore;
static int empty_pipe[2];
static int full_pipe[2];

static volatile size_t one = 1; /* unknown to the compiler, which then calls the checked variants */

static pid_t own_tid(void)
{
	return (pid_t)syscall(SYS_gettid);
}

static struct timespec deadline(clockid_t clock)
{
	const int64_t ns = clock_ns(clock) + WAIT_MS * MS;

	return (struct timespec){ ns / (1000 * MS), ns % (1000 * MS) };
}

OWN_FRAME static void in_mutex(struct wait *wait)
{
	TIMED(pthread_mutex_lock, pthread_mutex_lock(&held_mutex) == 0);
}

OWN_FRAME static void in_condition(struct wait *wait)
{
	MUST(pthread_mutex_lock(&condition_mutex) == 0);
	while (!released)
		TIMED(pthread_cond_wait, pthread_cond_wait(&condition, &condition_mutex) == 0);
	MUST(pthread_mutex_unlock(&condition_mutex) == 0);
}

OWN_FRAME static void in_timed_condition(struct wait *wait)
{
	const struct timespec end = deadline(CLOCK_REALTIME);
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t never = PTHREAD_COND_INITIALIZER;

	MUST(pthread_mutex_lock(&mutex) == 0);
	TIMED(pthread_cond_timedwait, pthread_cond_timedwait(&never, &mutex, &end) == ETIMEDOUT);
}

#if __GLIBC_PREREQ(2, 30)
OWN_FRAME static void in_clocked_condition(struct wait *wait)
{
	const clockid_t id = CLOCK_MONOTONIC;
	const struct timespec end = deadline(id);
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t never = PTHREAD_COND_INITIALIZER;

	MUST(pthread_mutex_lock(&mutex) == 0);
	TIMED(pthread_cond_clockwait, pthread_cond_clockwait(&never, &mutex, id, &end) != 0);
}
#endif

OWN_FRAME static void in_read_lock(struct wait *wait)
{
	TIMED(pthread_rwlock_rdlock, pthread_rwlock_rdlock(&held_rwlock) == 0);
	MUST(pthread_rwlock_unlock(&held_rwlock) == 0);
}

OWN_FRAME static void in_write_lock(struct wait *wait)
{
	TIMED(pthread_rwlock_wrlock, pthread_rwlock_wrlock(&held_rwlock) == 0);
	MUST(pthread_rwlock_unlock(&held_rwlock) == 0);
}

OWN_FRAME static void in_semaphore(struct wait *wait)
{
	TIMED(sem_wait, sem_wait(&semaphore) == 0);
}

/* It ends in a tail call, so it leaves no frame either. */
OWN_FRAME static int acquire(sem_t *token)
{
	return sem_wait(token);
}

OWN_FRAME static void in_wrapped_semaphore(struct wait *wait)
{
	TIMED(sem_wait, acquire(&semaphore) == 0);
}

OWN_FRAME static void in_timed_semaphore(struct wait *wait)
{
	const struct timespec end = deadline(CLOCK_REALTIME);
	sem_t never;

	MUST(sem_init(&never, 0, 0) == 0);
	TIMED(sem_timedwait, sem_timedwait(&never, &end) != 0);
}

static void *nap(void *unused)
{
	sleep_ns(WAIT_MS * MS);
	return unused;
}

OWN_FRAME static void in_join(struct wait *wait)
{
	pthread_t thread;

	MUST(pthread_create(&thread, NULL, nap, NULL) == 0);
	TIMED(pthread_join, pthread_join(thread, NULL) == 0);
}

OWN_FRAME static void in_barrier(struct wait *wait)
{
	TIMED(pthread_barrier_wait, pthread_barrier_wait(&barrier) != EINVAL);
}

OWN_FRAME static void in_sleep(struct wait *wait)
{
	TIMED(sleep, sleep(WAIT_MS / 1000) == 0);
}

OWN_FRAME static void in_usleep(struct wait *wait)
{
	TIMED(usleep, usleep(WAIT_MS * 1000 - 1) == 0);
}

OWN_FRAME static void in_nanosleep(struct wait *wait)
{
	TIMED(nanosleep, nanosleep(&(struct timespec){ .tv_sec = WAIT_MS / 1000 }, NULL) == 0);
}

OWN_FRAME static void in_clock_nanosleep(struct wait *wait)
{
	const struct timespec end = deadline(CLOCK_MONOTONIC);

	TIMED(clock_nanosleep, clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == 0);
}

OWN_FRAME static void in_poll(struct wait *wait)
{
	struct pollfd none = { .fd = -1 };

	TIMED(poll, poll(&none, one, WAIT_MS) == 0);
}

OWN_FRAME static void in_select(struct wait *wait)
{
	struct timeval timeout = { .tv_sec = WAIT_MS / 1000 };

	TIMED(select, select(0, NULL, NULL, NULL, &timeout) == 0);
}

OWN_FRAME static void in_epoll(struct wait *wait)
{
	const int epoll = epoll_create1(0);
	struct epoll_event event;

	TIMED(epoll_wait, epoll_wait(epoll, &event, 1, WAIT_MS) == 0);
}

OWN_FRAME static void in_waitpid(struct wait *wait)
{
	const pid_t child = fork();

	if (child == 0)
		_exit(nap(NULL) != NULL);
	TIMED(waitpid, waitpid(child, NULL, 0) == child);
}

OWN_FRAME static void in_open(struct wait *wait)
{
	TIMED(open, open("waits.fifo", O_RDONLY) >= 0);
}

OWN_FRAME static void in_read(struct wait *wait)
{
	char byte;

	TIMED(read, read(empty_pipe[0], &byte, one) == 1);
}

OWN_FRAME static void in_fread(struct wait *wait)
{
	FILE *const stream = fdopen(empty_pipe[0], "r");
	char byte;

	MUST(stream && setvbuf(stream, NULL, _IONBF, 0) == 0);
	TIMED(fread, fread(&byte, 1, one, stream) == 1);
}

OWN_FRAME static void in_fflush(struct wait *wait)
{
	FILE *const stream = fdopen(full_pipe[1], "w");

	MUST(stream && fputc('x', stream) != EOF);
	TIMED(fflush, fflush(stream) == 0);
}

OWN_FRAME static int in_comparison(const void *left, const void *right)
{
	struct wait *const wait = *(struct wait *const *)left;

	TIMED(poll, poll(NULL, 0, WAIT_MS) == 0);
	return left == right;
}

OWN_FRAME static void in_qsort(struct wait *wait)
{
	void *pair[] = { wait, wait };

	qsort(pair, ARRAY_SIZE(pair), sizeof(pair[0]), in_comparison);
}

static void (*const waiters[])(struct wait *wait) = {
	in_mutex,
	in_condition,
	in_timed_condition,
	in_read_lock,
	in_write_lock,
	in_semaphore,
	in_wrapped_semaphore,
	in_timed_semaphore,
	in_join,
	in_barrier,
	in_sleep,
	in_usleep,
	in_nanosleep,
	in_clock_nanosleep,
	in_poll,
	in_select,
	in_epoll,
	in_waitpid,
	in_open,
	in_read,
	in_fread,
	in_fflush,
	in_qsort,
#if __GLIBC_PREREQ(2, 30)
	in_clocked_condition,
#endif
};
static struct wait waits[ARRAY_SIZE(waiters)];

OWN_FRAME static void dispatch(struct wait *wait)
{
	waiters[wait - waits](wait); /* line of dispatch */
	MUST(wait->ns > 0);
}

OWN_FRAME static void *run_thread(void *wait)
{
	dispatch(wait); /* line of run_thread */
	return NULL;
}

static void withhold(void)
{
	static const char page[4096];

	MUST(pthread_mutex_lock(&held_mutex) == 0 && pthread_rwlock_wrlock(&held_rwlock) == 0);
	MUST(pthread_barrier_init(&barrier, NULL, 2) == 0 && sem_init(&semaphore, 0, 0) == 0);
	MUST(pipe(empty_pipe) == 0 && pipe(full_pipe) == 0 && mkfifo("waits.fifo", 0600) == 0);
	for (int room = fcntl(full_pipe[1], F_GETPIPE_SZ); room > 0; room -= (int)sizeof(page))
		MUST(write(full_pipe[1], page, sizeof(page)) == sizeof(page));
}

static bool is_asleep(pid_t tid)
{
	char text[64];

	MUST(snprintf(text, sizeof(text), "/proc/self/task/%d/stat", tid) > 0);

	FILE *const file = fopen(text, "r");
	const bool asleep = file && fgets(text, sizeof(text), file) && strstr(text, ") S ");

	MUST(!file || fclose(file) == 0);
	return asleep;
}

static void await_start(const volatile struct wait *wait)
{
	while (!wait->ns || (wait->ns < 0 && !is_asleep(wait->tid)))
		sleep_ns(MS / 10);
}

static void release(void)
{
	static char drained[64 * 1024];

	MUST(pthread_mutex_unlock(&held_mutex) == 0 && pthread_rwlock_unlock(&held_rwlock) == 0);
	MUST(pthread_mutex_lock(&condition_mutex) == 0);
	released = true;
	MUST(pthread_mutex_unlock(&condition_mutex) == 0 && pthread_cond_signal(&condition) == 0);
	MUST(sem_post(&semaphore) == 0 && sem_post(&semaphore) == 0);
	MUST(pthread_barrier_wait(&barrier) != EINVAL);
	MUST(write(empty_pipe[1], "xx", 2) == 2 &&
	     read(full_pipe[0], drained, sizeof(drained)) > 0);
	MUST(open("waits.fifo", O_WRONLY) >= 0 && unlink("waits.fifo") == 0);
}

int main(void)
{
	pthread_t threads[ARRAY_SIZE(waits)];

	withhold();

	const int64_t earliest_end = clock_ns(CLOCK_MONOTONIC) + WAIT_MS * MS;

	for (size_t i = 0; i < ARRAY_SIZE(waits); i++)
		MUST(pthread_create(&threads[i], NULL, run_thread, &waits[i]) == 0);
	for (size_t i = 0; i < ARRAY_SIZE(waits); i++)
		await_start(&waits[i]);

	/* A thread's own figure also holds whatever delayed it on its way in or out. */
	const int64_t least_ns = earliest_end - clock_ns(CLOCK_MONOTONIC);

	sleep_ns(WAIT_MS * MS);
	release();
	for (size_t i = 0; i < ARRAY_SIZE(waits); i++) {
		const struct wait *const wait = &waits[i];

		MUST(pthread_join(threads[i], NULL) == 0);
		printf("%d %s %s %d %lld %lld\n", wait->tid, wait->waiter, wait->function,
		       wait->line, (long long)least_ns, (long long)wait->ns);
	}
	return 0;
}
