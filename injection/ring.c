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

unsigned char *ring_reserve_slowly(struct ring_writer *writer, size_t size)
{
	static const struct protocol_header skip = { .type = PROTOCOL_SKIP };
	const size_t offset = writer->head & (writer->ring.size - 1);
	const size_t skipped = offset + size > writer->ring.size ? writer->ring.size - offset : 0;

	if (!has_room(writer, skipped + size))
		return NULL;
	if (!skipped)
		return writer->ring.data + offset;
	memcpy(writer->ring.data + offset, &skip, sizeof(skip));
	writer->head += skipped;
	return writer->ring.data;
}

void ring_count_drop(const struct ring_writer *writer)
{
	atomic_fetch_add_explicit(&writer->ring.cursors->dropped, 1, memory_order_relaxed);
}
