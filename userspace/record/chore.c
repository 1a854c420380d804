#include "userspace/record/chore.h"

#include <malloc.h>
#include <time.h>
#include <unistd.h>

#include "userspace/record/clock.h"

static void *run(void *context)
{
	struct chore *const chore = context;

	chore->tid = gettid();
	chore->work(chore->context);
	/* What the busiest moment took would otherwise stay with the recorder for good. */
	(void)malloc_trim(0);
	return NULL;
}

int chore_start(struct chore *chore, const char *name, void (*work)(void *context), void *context)
{
	chore->work = work;
	chore->context = context;

	const int error = -pthread_create(&chore->thread, NULL, run, chore);

	chore->running = !error;
	chore->last_ran = clock_now();
	/* The name is only for those who watch the recorder. */
	if (chore->running)
		(void)pthread_setname_np(chore->thread, name);
	return error;
}

uint64_t chore_idle_time(struct chore *chore)
{
	const uint64_t now = clock_now();
	struct timespec used;
	clockid_t clock;

	if (!chore->running || pthread_getcpuclockid(chore->thread, &clock) ||
	    clock_gettime(clock, &used))
		return 0;

	const uint64_t cpu_time = (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;

	if (cpu_time != chore->cpu_time)
		chore->last_ran = now;
	chore->cpu_time = cpu_time;
	return now - chore->last_ran;
}

bool chore_has_ended(struct chore *chore)
{
	if (!chore->running || pthread_tryjoin_np(chore->thread, NULL))
		return false;
	chore->running = false;
	return true;
}

bool chore_await_while(struct chore *chore, bool (*may_wait)(void *context), void *context)
{
	while (chore->running && may_wait(context)) {
		struct timespec deadline = { 0 };

		(void)clock_gettime(CLOCK_MONOTONIC, &deadline);
		deadline.tv_sec++;
		chore->running =
			pthread_clockjoin_np(chore->thread, NULL, CLOCK_MONOTONIC, &deadline) != 0;
		if (!chore->running)
			return true;
	}
	return false;
}

static bool is_working(void *chore)
{
	return chore_idle_time(chore) < NS_PER_S;
}

/* Only a real hang is waited for in earnest, and so shown to the watchdog. */
bool chore_await(struct chore *chore)
{
	const bool has_ended = chore_await_while(chore, is_working, chore) ||
			       (chore->running && pthread_join(chore->thread, NULL) == 0);

	chore->running = false;
	return has_ended;
}
