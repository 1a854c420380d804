#include <pthread.h>

#include "tests/stalls/scenes.h"
#include "tests/stalls/stage.h"

static pthread_mutex_t weights = PTHREAD_MUTEX_INITIALIZER;
static struct channel requests, locked;

static pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;
static int queued;

static void start_holder(void (*hold)(void))
{
	requests = open_pipe();
	locked = open_pipe();
	start_thread("checkpoint", hold);
}

static void lock_on_request(void)
{
	await_token(requests.read);
	MUST(pthread_mutex_lock(&weights) == 0);
	send_token(locked.write);
}

static OWN_FRAME void save_checkpoints(void)
{
	for (int step = 0; step < STEPS; step++) {
		lock_on_request();
		/* The lock is held while its holder waits for a CPU too. */
		PLANT_WHOLE("lock", MUST(usleep(STALL_US) == 0));
		MUST(pthread_mutex_unlock(&weights) == 0);
	}
}

static OWN_FRAME void update_weights(void)
{
	send_token(requests.write);
	await_token(locked.read);
	PLANT_WHOLE("wait", MUST(pthread_mutex_lock(&weights) == 0));
	MUST(pthread_mutex_unlock(&weights) == 0);
}

void scene_held_mutex(int unused)
{
	(void)unused;
	start_holder(save_checkpoints);
	train(STEPS, update_weights, KERNEL_NS);
}

static void hold_until_end_of_input(void)
{
	lock_on_request();
	MUST(getchar() == EOF && pthread_mutex_unlock(&weights) == 0);
}

void scene_hang(int unused)
{
	(void)unused;
	start_holder(hold_until_end_of_input);
	for (int step = 0; step < STEPS; step++)
		launch(KERNEL_NS);
	update_weights();
}

static OWN_FRAME void prefetch(void)
{
	for (int step = 0; step < STEPS; step++) {
		PLANT("sleep", MUST(usleep(STALL_US) == 0));
		MUST(pthread_mutex_lock(&queue) == 0);
		queued++;
		/* With the mutex held, so that the consumer may wait for that too, briefly. */
		MUST(pthread_cond_signal(&filled) == 0 && pthread_mutex_unlock(&queue) == 0);
	}
}

static OWN_FRAME void take_from_queue(void)
{
	MUST(pthread_mutex_lock(&queue) == 0);
	while (!queued)
		MUST(pthread_cond_wait(&filled, &queue) == 0);
	queued--;
	MUST(pthread_mutex_unlock(&queue) == 0);
}

void scene_prefetch_queue(int unused)
{
	(void)unused;
	start_thread("prefetcher", prefetch);
	train(STEPS, take_from_queue, KERNEL_NS);
}
