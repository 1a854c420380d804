/*
 * How often each duration occurs, which is all that exact statistics need. As k different durations
 * add up to at least k(k-1)/2 ns, memory grows with the square root of their total time and not
 * with their number. All zeros is an empty set.
 *
 * As text it is "[[ns,count],...]", shortest first.
 */
#ifndef CORRELATE_DURATIONS_H
#define CORRELATE_DURATIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct duration_count {
	int64_t ns;
	uint64_t count;
};

struct durations {
	struct duration_count *entries; /* a hash table, where a free slot's count is 0 */
	unsigned int bits;
	size_t distinct;
};

/* `count` is not 0. False if memory ran out. */
bool durations_add(struct durations *durations, int64_t ns, uint64_t count);

/* Puts the `distinct` entries first, in order. After this, nothing may be added. */
void durations_sort(struct durations *durations);

/* Of sorted durations, counting from 0. There must be more than `rank`. */
int64_t durations_at(const struct durations *durations, uint64_t rank);

/* Of sorted durations. Returns text to free(), or NULL if memory ran out. */
char *durations_to_json(const struct durations *durations);

/* Writes one pair of such a list, with no NUL, and returns its end. */
char *durations_put_pair(char *at, bool is_first, struct duration_count pair);

/*
 * Reads the next pair of such text, and moves `*json` from the text's start towards its end.
 * Returns 1, 0 at the end, or -EBADMSG.
 */
int durations_read_pair(const char **json, struct duration_count *pair);

void durations_release(struct durations *durations);

#endif
