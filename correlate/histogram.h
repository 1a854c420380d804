/*
 * Durations in 64 buckets, two to an octave. Bucket 0 is [0, 48) ns, then come [48, 64), [64, 96),
 * [96, 128) and so on; the last starts at 103 s and has no end. The layout is part of the spool and
 * timeline formats.
 */
#ifndef CORRELATE_HISTOGRAM_H
#define CORRELATE_HISTOGRAM_H

#include <stdbool.h>
#include <stdint.h>

#define HISTOGRAM_BUCKETS 64
/* Room for histogram_to_json(): a "[floor,count]," of two 20-digit numbers per bucket. */
#define HISTOGRAM_JSON_SIZE (HISTOGRAM_BUCKETS * 44 + 3)

struct histogram {
	uint64_t counts[HISTOGRAM_BUCKETS];
};

unsigned int histogram_bucket(uint64_t ns);

/* The shortest duration that falls in the bucket. */
uint64_t histogram_floor(unsigned int bucket);

/* Writes "[[floor_ns,count],...]", leaving out empty buckets. */
void histogram_to_json(const struct histogram *histogram, char json[HISTOGRAM_JSON_SIZE]);

/* Adds what histogram_to_json() wrote, with counts times weight. False if it is malformed. */
bool histogram_add_json(struct histogram *histogram, const char *json, double weight);

#endif
