#include "injection/ring.h"

#include <string.h>

struct text ring_text(const char *string)
{
	return (struct text){ string, string ? strnlen(string, PROTOCOL_TEXT_MAX) : 0 };
}

void ring_open(struct ring_writer *writer, struct protocol_memory *memory, unsigned int index)
{
	writer->ring = protocol_ring(memory, index);
	writer->head = atomic_load_explicit(&writer->ring.cursors->head, memory_order_relaxed);
	writer->limit = writer->head;
}

static bool has_room(struct ring_writer *writer, size_t size)
{
	if (writer->head + size <= writer->limit)
		return true;
	writer->limit = atomic_load_explicit(&writer->ring.cursors->tail, memory_order_acquire) +
			writer->ring.size;
	return writer->head + size <= writer->limit;
}

static unsigned char *append(unsigned char *to, const void *bytes, size_t size)
{
	return size ? mempcpy(to, bytes, size) : to;
}

bool ring_write(struct ring_writer *writer, const struct message *message)
{
	static const struct protocol_header skip = { .type = PROTOCOL_SKIP };
	const struct protocol_header header = {
		.type = (uint16_t)message->type,
		.body_size = (uint16_t)message->body_size,
		.scope_length = (uint16_t)message->scope.length,
		.name_length = (uint16_t)message->name.length,
	};
	const size_t size = protocol_message_size(&header);
	const size_t offset = writer->head & (writer->ring.size - 1);
	const size_t skipped = offset + size > writer->ring.size ? writer->ring.size - offset : 0;
	unsigned char *to = writer->ring.data + offset;

	if (!has_room(writer, skipped + size))
		return false;
	if (skipped) {
		append(to, &skip, sizeof(skip));
		to = writer->ring.data;
	}
	to = append(to, &header, sizeof(header));
	to = append(to, message->body, message->body_size);
	to = append(to, message->scope.bytes, message->scope.length);
	append(to, message->name.bytes, message->name.length);

	writer->head += skipped + size;
	atomic_store_explicit(&writer->ring.cursors->head, writer->head, memory_order_release);
	return true;
}

void ring_count_drop(const struct ring_writer *writer)
{
	atomic_fetch_add_explicit(&writer->ring.cursors->dropped, 1, memory_order_relaxed);
}
