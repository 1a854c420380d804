/* Writes messages to one ring of the shared memory. Never waits. One thread at a time. */
#ifndef INJECTION_RING_H
#define INJECTION_RING_H

#include <stdbool.h>
#include <string.h>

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

/* Only for ring_write(): looks at the tail again, and skips the ring's end. NULL if it is full. */
unsigned char *ring_reserve_slowly(struct ring_writer *writer, size_t size);

static inline unsigned char *ring_append(unsigned char *to, const void *bytes, size_t size)
{
	return size ? mempcpy(to, bytes, size) : to;
}

/* Returns false if the message does not fit. Inline, so that a body of a known size is no call. */
static inline bool ring_write(struct ring_writer *writer, const struct message *message)
{
	const struct protocol_header header = {
		.type = (uint16_t)message->type,
		.body_size = (uint16_t)message->body_size,
		.scope_length = (uint16_t)message->scope.length,
		.name_length = (uint16_t)message->name.length,
	};
	const size_t size = protocol_message_size(&header);
	const size_t offset = writer->head & (writer->ring.size - 1);
	unsigned char *to = writer->ring.data + offset;

	if (offset + size > writer->ring.size || writer->head + size > writer->limit)
		to = ring_reserve_slowly(writer, size);
	if (!to)
		return false;
	to = ring_append(to, &header, sizeof(header));
	to = ring_append(to, message->body, message->body_size);
	to = ring_append(to, message->scope.bytes, message->scope.length);
	ring_append(to, message->name.bytes, message->name.length);

	writer->head += size;
	atomic_store_explicit(&writer->ring.cursors->head, writer->head, memory_order_release);
	return true;
}

/* Unlike writing, this is safe from any thread. */
void ring_count_drop(const struct ring_writer *writer);

#endif
