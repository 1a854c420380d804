/*
 * Why a GPU was idle, or where the wall time of a thread, a range or a function went. The method is
 * in docs/why.md. Each function fills an answer, in memory that does not grow with the trace.
 * Failures are those of the evidence's store.
 */
#ifndef CORRELATE_WHY_WHY_H
#define CORRELATE_WHY_WHY_H

#include "correlate/why/findings.h"
#include "correlate/why/idle.h"

/* Of a range. The slowest are at most a tenth of them, and the usual ones the middle half. */
struct instances {
	int64_t count;
	int64_t median_ns;
	int64_t longest_ns;
	int64_t longest_start;

	int64_t slow_count; /* 0 if none stands out */
	struct findings slow;
	int64_t usual_count;
	int64_t usual_ns[CAUSES];
};

struct answer {
	struct window span; /* from the start of the first stretch that counts to the last's end */
	struct findings findings;
	struct note_total notes[NOTES];
	struct instances instances;
};

void why_gpu(struct evidence *evidence, int64_t gpu, struct window window, struct answer *answer);
void why_thread(struct evidence *evidence, int64_t thread, struct window window,
		struct answer *answer);

/* The end of why_gpu(), for a caller that has made the tally itself. It empties the tally. */
void why_conclude(struct evidence *evidence, const struct idle_survey *survey, struct tally *tally,
		  struct answer *answer);

/* These two look at the threads in the temporary table `chosen_threads`. */
void why_range(struct evidence *evidence, const char *name, struct window window,
	       struct answer *answer);
void why_function(struct evidence *evidence, const char *name, struct window window,
		  struct answer *answer);

#endif
