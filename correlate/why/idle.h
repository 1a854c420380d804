/* Explaining each of a GPU's gaps, from the launch that ended it. */
#ifndef CORRELATE_WHY_IDLE_H
#define CORRELATE_WHY_IDLE_H

#include "correlate/why/evidence.h"
#include "correlate/why/tally.h"

/* Habits that cost GPU time. Their times overlap those of the causes. */
enum note {
	NOTE_PAGEABLE_COPY, /* copies, and the time in their calls */
	NOTE_NEEDLESS_SYNC, /* syncs with no result to read, and the idle time that they caused */
	NOTE_LAUNCH_BOUND,  /* stretches, and their gaps */
	NOTES,
};

struct note_total {
	int64_t count;
	int64_t ns;
};

struct idle_survey {
	struct window span;
	struct note_total notes[NOTES];
};

/* Gives the tally for each gap, which is an episode in it. Gaps come in no useful order. */
typedef struct tally *(*idle_tally_fn)(void *context, struct window gap);

struct idle_survey idle_explain(struct evidence *evidence, int64_t gpu, struct window window,
				idle_tally_fn tally_for, void *context);

#endif
