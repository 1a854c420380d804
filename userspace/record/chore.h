/* Work that must not hold up the draining of events, done by a thread of its own. */
#ifndef USERSPACE_RECORD_CHORE_H
#define USERSPACE_RECORD_CHORE_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* All zeros is an idle one. */
struct chore {
	void (*work)(void *context);
	void *context;
	pthread_t thread;
	_Atomic pid_t tid;
	bool running;
	uint64_t cpu_time;
	uint64_t last_ran;
};

/* Returns 0 or a negative errno. */
int chore_start(struct chore *chore, const char *name, void (*work)(void *context), void *context);

/* For how long it has had no CPU time, as far as calls of this function have seen. */
uint64_t chore_idle_time(struct chore *chore);

/* True once, when the work is done. What it wrote may be read from then on. */
bool chore_has_ended(struct chore *chore);

/*
 * The same, but it waits for as long as `may_wait` says. That is a second at a time, so the
 * watchdog sees the caller alive.
 */
bool chore_await_while(struct chore *chore, bool (*may_wait)(void *context), void *context);

/* The same, until the watchdog gives up. False if it was idle. */
bool chore_await(struct chore *chore);

#endif
