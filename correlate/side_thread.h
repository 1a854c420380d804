/*
 * Does one task at a time beside the thread that owns it. Until it is launched, and if no thread
 * can be had, the owner does each task itself, with the same result. So a small conversion has no
 * threads. From a task's start to the wait for it, what it uses is its own.
 */
#ifndef CORRELATE_SIDE_THREAD_H
#define CORRELATE_SIDE_THREAD_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "correlate/store.h"

/* Set the first, and leave the rest 0. It must not move once it is in use. */
struct side_thread {
	struct store *owner; /* may be NULL if tasks neither fail nor poll */
	struct store store;  /* for the tasks' failures and polls, which reach the owner's */

	bool was_launched;
	bool has_thread;
	pthread_t thread;
	pid_t tid;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	void (*task)(void *context); /* NULL once it is done */
	void *context;
	bool is_ending;
	atomic_bool is_cancelled;
	unsigned int polls;
};

/* Any call after the first does nothing. */
void side_thread_launch(struct side_thread *side);

/* The last task must have been waited for. */
void side_thread_start(struct side_thread *side, void (*task)(void *context), void *context);

/* If the owner has failed, the task fails at its next poll. There need be no task. */
void side_thread_wait(struct side_thread *side);

/* It waits first. */
void side_thread_end(struct side_thread *side);

/* The thread that this one is waiting for, or 0. It tells where a conversion hangs. */
pid_t side_thread_awaited_by(pid_t owner);

#endif
