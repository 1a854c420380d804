/* The main thread holds a mutex that two others want, while a third waits for work in vain. */
#include <pthread.h>

#include "workload.h"

#define WAITERS 2

static pthread_mutex_t prize = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work = PTHREAD_COND_INITIALIZER;

static void *want_prize(void *unused)
{
	MUST(pthread_mutex_lock(&prize) == 0);
	MUST(pthread_mutex_unlock(&prize) == 0);
	return unused;
}

static void *await_work(void *unused)
{
	MUST(pthread_mutex_lock(&queue) == 0);
	while (pthread_cond_wait(&work, &queue) == 0)
		continue;
	return unused;
}

static __attribute__((noinline)) void hold_prize(pthread_t waiters[WAITERS])
{
	MUST(pthread_mutex_lock(&prize) == 0);
	for (int i = 0; i < WAITERS; i++)
		MUST(pthread_create(&waiters[i], NULL, want_prize, NULL) == 0);
	sleep_ns(500 * MS);
	MUST(pthread_mutex_unlock(&prize) == 0);
}

int main(void)
{
	pthread_t waiters[WAITERS];
	pthread_t pool;

	MUST(pthread_create(&pool, NULL, await_work, NULL) == 0);
	hold_prize(waiters);
	for (int i = 0; i < WAITERS; i++)
		MUST(pthread_join(waiters[i], NULL) == 0);
	return 0;
}
