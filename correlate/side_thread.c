/* The lock and the condition are of the default kinds, whose functions cannot fail. */
#include "correlate/side_thread.h"

#include <signal.h>
#include <unistd.h>

#define POLLS_PER_WAKE 256

/* The tid of the last owner that began to wait, and below that the tid that it waits for. */
static _Atomic uint64_t awaited;

static void *work(void *context)
{
	struct side_thread *const side = context;

	(void)pthread_mutex_lock(&side->lock);
	side->tid = gettid();
	(void)pthread_cond_signal(&side->changed);
	while (!side->is_ending) {
		if (!side->task) {
			(void)pthread_cond_wait(&side->changed, &side->lock);
			continue;
		}
		(void)pthread_mutex_unlock(&side->lock);
		side->task(side->context);
		(void)pthread_mutex_lock(&side->lock);
		side->task = NULL;
		(void)pthread_cond_signal(&side->changed);
	}
	(void)pthread_mutex_unlock(&side->lock);
	return NULL;
}

/* Tasks share SQLite's open files with their owners, which a build that seeks would mix up. */
static bool sqlite_has_pread(void)
{
	sqlite3_vfs *const vfs = sqlite3_vfs_find("unix-none");

	return vfs && (vfs->xGetSystemCall(vfs, "pread") || vfs->xGetSystemCall(vfs, "pread64"));
}

void side_thread_launch(struct side_thread *side)
{
	sigset_t all, previous;

	if (side->was_launched)
		return;
	side->was_launched = true;
	side->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	side->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
	/* Signals stay the owner's. */
	if (!sqlite_has_pread() || sigfillset(&all) ||
	    pthread_sigmask(SIG_SETMASK, &all, &previous))
		return;
	side->has_thread = pthread_create(&side->thread, NULL, work, side) == 0;
	(void)pthread_sigmask(SIG_SETMASK, &previous, NULL);
	/* The name is only for those who watch. */
	if (side->has_thread)
		(void)pthread_setname_np(side->thread, "gtrace-convert");
}

static void poll_owner(struct side_thread *side)
{
	if (!side->owner)
		return;
	store_poll(side->owner);
	side->is_cancelled = side->owner->error != 0;
}

/* An owner that waits is woken only by progress, so a task that hangs leaves it idle. */
static int on_poll(void *context)
{
	struct side_thread *const side = context;

	if (!side->has_thread)
		poll_owner(side);
	else if (++side->polls % POLLS_PER_WAKE == 0)
		(void)pthread_cond_signal(&side->changed);
	return side->is_cancelled;
}

void side_thread_start(struct side_thread *side, void (*task)(void *context), void *context)
{
	side->store.is_cancelled = on_poll;
	side->store.context = side;
	if (!side->has_thread) {
		task(context);
		return;
	}
	(void)pthread_mutex_lock(&side->lock);
	side->task = task;
	side->context = context;
	(void)pthread_mutex_unlock(&side->lock);
	(void)pthread_cond_signal(&side->changed);
}

void side_thread_wait(struct side_thread *side)
{
	if (side->has_thread) {
		(void)pthread_mutex_lock(&side->lock);
		while (side->task) {
			awaited = (uint64_t)gettid() << 32 | (uint32_t)side->tid;
			(void)pthread_cond_wait(&side->changed, &side->lock);
			poll_owner(side);
		}
		(void)pthread_mutex_unlock(&side->lock);
		awaited = 0;
	}
	if (side->store.error)
		store_fail(side->owner, side->store.error);
}

void side_thread_end(struct side_thread *side)
{
	side_thread_wait(side);
	if (!side->has_thread)
		return;
	(void)pthread_mutex_lock(&side->lock);
	side->is_ending = true;
	(void)pthread_mutex_unlock(&side->lock);
	(void)pthread_cond_signal(&side->changed);
	/* It fails only for a thread that is not there to be joined. */
	(void)pthread_join(side->thread, NULL);
	side->has_thread = false;
}

pid_t side_thread_awaited_by(pid_t owner)
{
	const uint64_t pair = awaited;

	return (pid_t)(pair >> 32) == owner ? (pid_t)(uint32_t)pair : 0;
}
