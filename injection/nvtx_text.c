#include "injection/nvtx_text.h"

#include <stdlib.h>
#include <string.h>

#define BUCKETS               1024
#define UTF8_MAX              4
#define CUT_MARK_DOTS         3
#define REPLACEMENT_CHARACTER 0xfffd

struct entry {
	struct entry *next;
	struct text text;
	char bytes[];
};

static struct entry *_Atomic buckets[BUCKETS];

/* wcrtomb() would follow the job's locale, and "C" refuses all but ASCII. */
static size_t encode_utf8(uint32_t code, char *to)
{
	static const uint32_t lead_bits[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	size_t trailing;

	if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		code = REPLACEMENT_CHARACTER;
	trailing = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
	for (size_t i = trailing; i > 0; i--, code >>= 6)
		to[i] = (char)(0x80 | (code & 0x3f));
	to[0] = (char)(lead_bits[trailing] | code);
	return trailing + 1;
}

struct text nvtx_text_narrow(const wchar_t *wide, char *buffer, size_t size)
{
	size_t length = 0;

	for (; wide && *wide && length + UTF8_MAX + CUT_MARK_DOTS <= size; wide++)
		length += encode_utf8((uint32_t)*wide, buffer + length);
	if (wide && *wide) {
		memset(buffer + length, '.', CUT_MARK_DOTS);
		length += CUT_MARK_DOTS;
	}
	return (struct text){ buffer, length };
}

/* FNV-1a. */
static uint32_t hash(struct text text)
{
	uint32_t value = 2166136261U;

	for (size_t i = 0; i < text.length; i++)
		value = (value ^ (unsigned char)text.bytes[i]) * 16777619U;
	return value;
}

static const struct text *find(const struct entry *entry, struct text text)
{
	for (; entry; entry = entry->next)
		if (entry->text.length == text.length &&
		    memcmp(entry->bytes, text.bytes, text.length) == 0)
			return &entry->text;
	return NULL;
}

const struct text *nvtx_text_intern(struct text text)
{
	struct entry *_Atomic *const bucket = &buckets[hash(text) % BUCKETS];
	struct entry *first = atomic_load(bucket);
	const struct text *found;
	struct entry *entry;

	if (!text.bytes)
		text.bytes = "";
	found = find(first, text);
	if (found)
		return found;

	entry = malloc(sizeof(*entry) + text.length);
	if (!entry)
		return NULL;
	memcpy(entry->bytes, text.bytes, text.length);
	entry->text = (struct text){ entry->bytes, text.length };
	do {
		entry->next = first;
		if (atomic_compare_exchange_strong(bucket, &first, entry))
			return &entry->text;
		/* Another thread got in first, perhaps with the same text. */
		found = find(first, text);
	} while (!found);
	free(entry);
	return found;
}
