#include "correlate/why/read_ahead.h"

#include <pthread.h>
#include <stdlib.h>

struct worker {
	struct read_ahead *shared;
	pthread_t thread;
	struct store store;
};

/* Locking and waiting can fail only on a mutex that is misused. */
struct read_ahead {
	pthread_mutex_t lock;
	pthread_cond_t placed;
	pthread_cond_t filled;
	struct order *first;
	struct order *last;
	bool is_stopping;
	size_t worker_count;
	struct worker workers[READ_AHEAD_THREADS_MAX];
};

static void *work(void *argument)
{
	struct worker *const worker = argument;
	struct read_ahead *const shared = worker->shared;

	pthread_mutex_lock(&shared->lock);
	while (!shared->is_stopping) {
		struct order *const order = shared->first;

		if (!order) {
			pthread_cond_wait(&shared->placed, &shared->lock);
			continue;
		}
		shared->first = order->next;
		pthread_mutex_unlock(&shared->lock);
		order->fill(order, &worker->store);
		pthread_mutex_lock(&shared->lock);
		order->error = worker->store.error;
		order->is_done = true;
		pthread_cond_signal(&shared->filled);
	}
	pthread_mutex_unlock(&shared->lock);
	return NULL;
}

struct read_ahead *read_ahead_start(sqlite3 *const *connections, size_t count)
{
	struct read_ahead *const shared = malloc(sizeof(*shared));

	if (!shared)
		return NULL;
	*shared = (struct read_ahead){ .lock = PTHREAD_MUTEX_INITIALIZER,
				       .placed = PTHREAD_COND_INITIALIZER,
				       .filled = PTHREAD_COND_INITIALIZER };
	for (; shared->worker_count < MIN(count, READ_AHEAD_THREADS_MAX); shared->worker_count++) {
		struct worker *const worker = &shared->workers[shared->worker_count];

		*worker = (struct worker){ shared, .store.db = connections[shared->worker_count] };
		if (pthread_create(&worker->thread, NULL, work, worker))
			break;
	}
	if (shared->worker_count)
		return shared;
	free(shared);
	return NULL;
}

void read_ahead_stop(struct read_ahead *read_ahead)
{
	if (!read_ahead)
		return;
	pthread_mutex_lock(&read_ahead->lock);
	read_ahead->is_stopping = true;
	pthread_cond_broadcast(&read_ahead->placed);
	pthread_mutex_unlock(&read_ahead->lock);
	for (size_t i = 0; i < read_ahead->worker_count; i++) {
		/* It can fail only for a thread that is not ours. */
		(void)pthread_join(read_ahead->workers[i].thread, NULL);
		store_release(&read_ahead->workers[i].store);
	}
	free(read_ahead);
}

void read_ahead_place(struct read_ahead *read_ahead, struct order *order)
{
	order->next = NULL;
	order->is_done = false;
	pthread_mutex_lock(&read_ahead->lock);
	*(read_ahead->first ? &read_ahead->last->next : &read_ahead->first) = order;
	read_ahead->last = order;
	pthread_mutex_unlock(&read_ahead->lock);
	pthread_cond_signal(&read_ahead->placed);
}

int read_ahead_collect(struct read_ahead *read_ahead, struct order *order)
{
	pthread_mutex_lock(&read_ahead->lock);
	while (!order->is_done)
		pthread_cond_wait(&read_ahead->filled, &read_ahead->lock);
	pthread_mutex_unlock(&read_ahead->lock);
	return order->error;
}
