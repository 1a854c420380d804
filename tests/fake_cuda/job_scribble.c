/* A job with a stray pointer into its own share of the injection's memory. */
#include <stdlib.h>
#include <string.h>

#include "injection/protocol.h"
#include "tests/fake_cuda/job.h"

#define COPIES 300

static unsigned int seed;

static size_t draw(size_t limit)
{
	return (size_t)rand_r(&seed) % limit;
}

struct protocol_memory *job_shared_memory(void)
{
	FILE *const maps = fopen("/proc/self/maps", "re");
	void *address = NULL;
	char line[512];

	while (maps && !address && fgets(line, sizeof(line), maps))
		if (strstr(line, "memfd:gtrace") && sscanf(line, "%p", &address) != 1)
			break;
	if (!address || fclose(maps))
		errx(1, "no shared memory");
	return address;
}

/* Extremes are the likeliest to overflow a sum. */
static void spoil_word(unsigned char *at)
{
	static const uint64_t extremes[] = { 0, 1, UINT32_MAX, INT64_MAX, 1ULL << 63, UINT64_MAX };
	const uint64_t word = draw(2) ? extremes[draw(sizeof(extremes) / sizeof(extremes[0]))]
				      : (uint64_t)draw(RAND_MAX) << draw(40);

	memcpy(at, &word, sizeof(word));
}

/* Returns a word's index in the body. The recorder lets a client go at a time in the future. */
static size_t draw_tolerated_word(const struct protocol_header *header)
{
	const size_t words = protocol_message_size(header) / 8 - 1;

	if (header->type == PROTOCOL_CLOCK)
		return offsetof(struct protocol_clock, gpu_time) / 8;
	if (header->type == PROTOCOL_PUSH || header->type == PROTOCOL_POP ||
	    header->type >= PROTOCOL_MARK)
		return 1 + draw(words - 1);
	return draw(words);
}

/* Repeats messages with a word spoilt in each. Their headers are sound, so they get far. */
static void forge_messages(struct protocol_ring from, struct protocol_ring to, bool any_word)
{
	const uint64_t end = from.cursors->head;
	uint64_t offset = 0;

	for (int i = 0; end && i < COPIES; i++) {
		const struct protocol_header *const header = (const void *)(from.data + offset);
		const size_t size = protocol_message_size(header);
		unsigned char *const copy = to.data + to.cursors->head;

		memcpy(copy, header, size);
		if (any_word)
			spoil_word(copy + 8 * draw(size / 8));
		else if (header->type != PROTOCOL_FLUSHED)
			spoil_word(copy + 8 * (1 + draw_tolerated_word(header)));
		to.cursors->head += size;
		offset = (offset + size) % end;
	}
}

void job_scribble(long number)
{
	struct protocol_memory *const memory = job_shared_memory();
	const struct protocol_ring spare = protocol_ring(memory, PROTOCOL_RINGS - 1);

	seed = (unsigned int)number;
	forge_messages(protocol_ring(memory, PROTOCOL_RING_ACTIVITY), spare, number % 4 == 1);
	forge_messages(protocol_ring(memory, PROTOCOL_RING_FIRST_THREAD), spare, number % 4 == 1);
	for (size_t i = 0; number % 4 == 2 && i < COPIES; i++)
		spare.data[draw(spare.cursors->head)] = (unsigned char)draw(256);
	for (size_t i = 0; number % 4 == 3 && i < COPIES; i++)
		((unsigned char *)memory)[draw(offsetof(struct protocol_memory, notices))] =
			(unsigned char)draw(256);
}
