/* The edges of a window: how what was under way there is told to a timeline. */
#ifndef CORRELATE_WINDOW_OPENING_H
#define CORRELATE_WINDOW_OPENING_H

#include "correlate/carry.h"

/* Sends RECORD_START, and then what a settled carry holds. Returns what the sink does. */
int window_opening_send(struct carry *carry, uint64_t start, bool is_short,
			const struct record_sink *sink);

/* Cuts a call, or its stack, that reaches out of the window. */
void window_clip(struct record *record, uint64_t start, uint64_t end);

#endif
