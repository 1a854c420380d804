/* Hashes for in-memory tables. They never reach the disk. */
#ifndef CORRELATE_HASH_H
#define CORRELATE_HASH_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_number(uint64_t number)
{
	const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
	const uint64_t mixed = (number ^ (number >> 32)) * golden_ratio;

	return mixed ^ (mixed >> 32);
}

static inline uint64_t hash_bytes(const void *data, size_t length)
{
	const unsigned char *bytes = data;
	uint64_t hash = length;
	uint64_t word;

	for (; length >= sizeof(word); bytes += sizeof(word), length -= sizeof(word)) {
		memcpy(&word, bytes, sizeof(word));
		hash = hash_number(hash ^ word);
	}
	for (word = 0; length; length--)
		word = word << 8 | *bytes++;
	return hash_number(hash ^ word);
}

/* NULL and the empty string differ. */
static inline uint64_t hash_text(const char *text)
{
	return text ? hash_bytes(text, strlen(text)) : 1;
}

#endif
