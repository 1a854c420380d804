#include "correlate/durations.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/decimal.h"
#include "correlate/hash.h"

#define FIRST_BITS 2
#define PAIR_SIZE  sizeof(",[-9223372036854775808,18446744073709551615]")

static size_t capacity(const struct durations *durations)
{
	return durations->entries ? (size_t)1 << durations->bits : 0;
}

static void place(struct durations *durations, int64_t ns, uint64_t count)
{
	struct duration_count *const entries = durations->entries;
	size_t slot = hash_number((uint64_t)ns) >> (64 - durations->bits);

	while (entries[slot].count && entries[slot].ns != ns)
		slot = (slot + 1) & (capacity(durations) - 1);
	durations->distinct += !entries[slot].count;
	entries[slot].ns = ns;
	entries[slot].count += count;
}

static bool grow(struct durations *durations)
{
	struct durations grown = { .bits = durations->entries ? durations->bits + 1 : FIRST_BITS };

	grown.entries = calloc((size_t)1 << grown.bits, sizeof(*grown.entries));
	if (!grown.entries)
		return false;
	for (size_t slot = 0; slot < capacity(durations); slot++) {
		if (durations->entries[slot].count)
			place(&grown, durations->entries[slot].ns, durations->entries[slot].count);
	}
	free(durations->entries);
	*durations = grown;
	return true;
}

bool durations_add(struct durations *durations, int64_t ns, uint64_t count)
{
	const bool is_full =
		!durations->entries || durations->distinct >= capacity(durations) / 4 * 3;

	if (is_full && !grow(durations))
		return false;
	place(durations, ns, count);
	return true;
}

static int compare_entries(const void *left, const void *right)
{
	const struct duration_count *const a = left;
	const struct duration_count *const b = right;

	return (a->ns > b->ns) - (a->ns < b->ns);
}

void durations_sort(struct durations *durations)
{
	size_t used = 0;

	for (size_t slot = 0; slot < capacity(durations); slot++) {
		if (durations->entries[slot].count)
			durations->entries[used++] = durations->entries[slot];
	}
	if (used)
		qsort(durations->entries, used, sizeof(*durations->entries), compare_entries);
}

int64_t durations_at(const struct durations *durations, uint64_t rank)
{
	const struct duration_count *entry = durations->entries;

	for (; rank >= entry->count; entry++)
		rank -= entry->count;
	return entry->ns;
}

char *durations_put_pair(char *at, bool is_first, struct duration_count pair)
{
	if (!is_first)
		*at++ = ',';
	*at++ = '[';
	if (pair.ns < 0)
		*at++ = '-';
	at = decimal_put(at, pair.ns < 0 ? -(uint64_t)pair.ns : (uint64_t)pair.ns);
	*at++ = ',';
	at = decimal_put(at, pair.count);
	*at++ = ']';
	return at;
}

char *durations_to_json(const struct durations *durations)
{
	char *const json = malloc(durations->distinct * PAIR_SIZE + sizeof("[]"));
	char *next = json;

	if (!json)
		return NULL;
	*next++ = '[';
	for (size_t i = 0; i < durations->distinct; i++)
		next = durations_put_pair(next, !i, durations->entries[i]);
	memcpy(next, "]", sizeof("]"));
	return json;
}

int durations_read_pair(const char **json, struct duration_count *pair)
{
	const char *const text = *json;
	char *end;

	if (strcmp(text, "]") == 0 || strcmp(text, "[]") == 0)
		return 0;
	if ((text[0] != '[' && text[0] != ',') || text[1] != '[')
		return -EBADMSG;
	pair->ns = strtoll(text + 2, &end, 10);
	if (*end != ',')
		return -EBADMSG;
	pair->count = strtoull(end + 1, &end, 10);
	if (*end != ']' || pair->count > INT64_MAX)
		return -EBADMSG;
	*json = end + 1;
	return 1;
}

void durations_release(struct durations *durations)
{
	free(durations->entries);
	*durations = (struct durations){ 0 };
}
