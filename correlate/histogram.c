#include "correlate/histogram.h"

#include <string.h>

#include "correlate/durations.h"

#define FIRST_OCTAVE 5

unsigned int histogram_bucket(uint64_t ns)
{
	if (ns < (1U << FIRST_OCTAVE))
		return 0;

	const unsigned int octave = 63 - (unsigned int)__builtin_clzll(ns);
	const unsigned int upper_half = (ns >> (octave - 1)) & 1;
	const unsigned int bucket = 2 * (octave - FIRST_OCTAVE) + upper_half;

	return bucket < HISTOGRAM_BUCKETS ? bucket : HISTOGRAM_BUCKETS - 1;
}

uint64_t histogram_floor(unsigned int bucket)
{
	if (bucket == 0)
		return 0;
	return (uint64_t)(2 + bucket % 2) << (bucket / 2 + FIRST_OCTAVE - 1);
}

void histogram_to_json(const struct histogram *histogram, char json[HISTOGRAM_JSON_SIZE])
{
	char *next = json;

	*next++ = '[';
	for (unsigned int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		if (histogram->counts[bucket])
			next = durations_put_pair(
				next, next == json + 1,
				(struct duration_count){ (int64_t)histogram_floor(bucket),
							 histogram->counts[bucket] });
	}
	memcpy(next, "]", sizeof("]"));
}

bool histogram_add_json(struct histogram *histogram, const char *json, double weight)
{
	struct duration_count pair;
	int result;

	while ((result = durations_read_pair(&json, &pair)) > 0)
		histogram->counts[histogram_bucket((uint64_t)pair.ns)] +=
			(uint64_t)((double)pair.count * weight + 0.5);
	return result == 0;
}
