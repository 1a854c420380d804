/* A tally, boiled down to what a reader is told: each cause, and its main culprits. */
#ifndef CORRELATE_WHY_FINDINGS_H
#define CORRELATE_WHY_FINDINGS_H

#include "correlate/why/tally.h"
#include "correlate/why/traits.h"

#define CULPRITS_MAX 5

/* All the threads that did one thing in one function. The blame and chain are the heaviest's. */
struct culprit {
	struct blame blame;
	struct chain chain;
	int64_t ns;
	int64_t thread_count;
	bool has_other_files;
};

struct finding {
	enum cause cause;
	int64_t ns;
	int64_t count;
	struct stretch worst;
	size_t culprit_count; /* at least 1 */
	struct culprit culprits[CULPRITS_MAX];
};

/* Both lists have the largest first. */
struct findings {
	int64_t ns;
	size_t count;
	struct finding causes[CAUSES];
};

void findings_from(struct findings *findings, const struct tally *tally, struct traits *traits);

#endif
