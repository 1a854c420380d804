/*
 * The buffers that CUPTI fills. It asks for them and returns them on any thread, the job's too, so
 * the two callbacks take no lock and only pass the buffers on to the one thread that reads them.
 */
#ifndef INJECTION_CUPTI_BUFFERS_H
#define INJECTION_CUPTI_BUFFERS_H

#include <stdatomic.h>
#include <stdbool.h>

#include "injection/cupti_library.h"

/* This much can be read beyond any batch, which is more than a record. */
#define CUPTI_BATCH_SLACK 1024

struct cupti_batch {
	uint8_t *records;
	size_t size;
	uint64_t opened; /* when CUPTI asked for the buffer */
};

/* Registers the callbacks, which wake `futex` for each filled buffer. Returns CUPTI's result. */
int cupti_buffers_register(const struct cupti *cupti, _Atomic uint32_t *futex);

/* Whether CUPTI has ever asked for a buffer. */
bool cupti_buffers_in_use(void);

/* Visits the buffers returned so far, oldest first, and recycles them. */
void cupti_buffers_drain(void (*visit)(void *context, const struct cupti_batch *batch),
			 void *context);

/* When the oldest buffer that has not been drained was lent, or `now` if there is none. */
uint64_t cupti_buffers_held_since(uint64_t now);

/* When CUPTI last took or returned a buffer, or else when the callbacks were registered. */
uint64_t cupti_buffers_last_contact(void);

/* The records thrown away since the previous call, for want of memory. */
uint64_t cupti_buffers_take_dropped(void);

/* From now on, buffers are recycled unread. */
void cupti_buffers_discard(void);

#endif
