/* Writes messages to one ring of the shared memory. Never waits. One thread at a time. */
#ifndef INJECTION_RING_H
#define INJECTION_RING_H

#include <stdbool.h>

#include "injection/protocol.h"

struct text {
	const char *bytes;
	size_t length; /* at most PROTOCOL_TEXT_MAX */
};

struct message {
	enum protocol_type type;
	const void *body;
	size_t body_size;
	struct text scope;
	struct text name;
};

struct ring_writer {
	struct protocol_ring ring;
	uint64_t head;
	uint64_t limit; /* the head may advance this far without another look at the tail */
};

/* Cuts a string to what a message can hold. NULL is the empty text. */
struct text ring_text(const char *string);

/* Carries on where the ring's previous writer stopped. */
void ring_open(struct ring_writer *writer, struct protocol_memory *memory, unsigned int index);

/* Returns false if the message does not fit. */
bool ring_write(struct ring_writer *writer, const struct message *message);

/* Unlike writing, this is safe from any thread. */
void ring_count_drop(const struct ring_writer *writer);

#endif
