/* A ring that any thread may write to. No thread waits for another for more than a second. */
#ifndef INJECTION_LOCKED_RING_H
#define INJECTION_LOCKED_RING_H

#include <pthread.h>

#include "injection/ring.h"

#define LOCKED_RING_PATIENCE_S 1

/* All zeroes is unlocked. */
struct locked_ring {
	_Alignas(PROTOCOL_LINE) pthread_mutex_t lock;
	_Atomic bool stuck; /* the lock's holder has been waited for in vain */
	struct ring_writer writer;
};

void locked_ring_open(struct locked_ring *ring, struct protocol_memory *memory, unsigned int index);

/*
 * Counts the message as dropped if it fails: with -ETIMEDOUT for the first to find the lock stuck,
 * and otherwise with -EBUSY or -ENOSPC.
 */
int locked_ring_write(struct locked_ring *ring, const struct message *message);

#endif
