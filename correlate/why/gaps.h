/* The stretches in which a GPU had no work, and what ended each. */
#ifndef CORRELATE_WHY_GAPS_H
#define CORRELATE_WHY_GAPS_H

#include "correlate/why/evidence.h"

enum gap_kind {
	GAP_BEFORE_LAUNCH,
	GAP_OPEN,       /* nothing ended it; the launch is the last one before it */
	GAP_COLLECTIVE, /* the launch is the late rank's */
	GAP_LOST,
};

struct launch {
	int64_t thread; /* 0 if the call was not recorded */
	int64_t start;
	int64_t end;
};

struct gap {
	int64_t start;
	int64_t end;
	struct launch launch;
	int64_t waiter; /* in a collective, who launched this GPU's part */
	enum gap_kind kind;
	bool ends_in_pageable_copy;
	bool follows_download;
	bool follows_stream_wait; /* the work that ends it was made to wait for an event */
};

struct gap_survey {
	struct window span; /* within the window; empty if none of it is */
	int64_t pageable_copies;
	int64_t pageable_call_ns;
};

/* Visits the gaps that reach into the window, whole and in order. */
struct gap_survey gaps_sweep(struct evidence *evidence, int64_t gpu, struct window window,
			     void (*visit)(void *context, const struct gap *gap), void *context);

#endif
