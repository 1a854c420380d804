/* From a scheduler record to a step for each traced thread that it concerns. */
#ifndef CORRELATE_TRANSITIONS_SPLIT_H
#define CORRELATE_TRANSITIONS_SPLIT_H

#include "correlate/records.h"
#include "correlate/transitions.h"

/* `time` is the record's own, and `step` lacks only its kind and its time on the timeline. */
struct transition_sink {
	void (*put)(void *context, enum transition_kind kind, uint64_t time,
		    struct transition step);
	void *context;
};

/* Other kinds of record have no steps. */
void transitions_split(const struct transition_sink *sink, const struct record *record);

#endif
