#include "injection/locked_ring.h"

#include <errno.h>
#include <time.h>

/* The holder may have been suspended by a signal from the very thread that now wants the lock. */
static int take_lock(struct locked_ring *ring)
{
	struct timespec deadline;

	if (pthread_mutex_trylock(&ring->lock)) {
		if (atomic_load(&ring->stuck) || clock_gettime(CLOCK_REALTIME, &deadline))
			return -EBUSY;
		deadline.tv_sec += LOCKED_RING_PATIENCE_S;
		if (pthread_mutex_timedlock(&ring->lock, &deadline))
			return atomic_exchange(&ring->stuck, true) ? -EBUSY : -ETIMEDOUT;
	}
	atomic_store_explicit(&ring->stuck, false, memory_order_relaxed);
	return 0;
}

void locked_ring_open(struct locked_ring *ring, struct protocol_memory *memory, unsigned int index)
{
	if (take_lock(ring) == 0) {
		ring_open(&ring->writer, memory, index);
		pthread_mutex_unlock(&ring->lock);
	}
}

int locked_ring_write(struct locked_ring *ring, const struct message *message)
{
	int err = take_lock(ring);

	if (!err) {
		err = ring_write(&ring->writer, message) ? 0 : -ENOSPC;
		pthread_mutex_unlock(&ring->lock);
	}
	if (err)
		ring_count_drop(&ring->writer);
	return err;
}
