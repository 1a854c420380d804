/* Turns CUPTI's activity records into messages. One thread at a time. */
#ifndef INJECTION_CUPTI_ACTIVITY_H
#define INJECTION_CUPTI_ACTIVITY_H

#include "injection/channel.h"
#include "injection/cupti_library.h"
#include "injection/cupti_rival.h"

struct cupti_activity {
	const struct cupti *cupti;
	struct channel *channel;
	struct ring_writer writer;
	struct cupti_rival rival;
	bool displaced; /* a rival has CUPTI now, so it must be left alone */
};

void cupti_activity_init(struct cupti_activity *activity, const struct cupti *cupti,
			 struct channel *channel);

/*
 * Turns on every kind that it can, and reports the others. Returns CUPTI's error if none works.
 * `late` is for a process whose CUDA is already running.
 */
int cupti_activity_enable(struct cupti_activity *activity, bool late);

/* Turns off the kinds that this version of CUPTI can turn off safely. */
void cupti_activity_disable(const struct cupti_activity *activity);

void cupti_activity_send_clock(struct cupti_activity *activity);

/* Sends the buffers that CUPTI has returned. */
void cupti_activity_send_returned(struct cupti_activity *activity);

/* Asks CUPTI for its buffers and sends them. Returns whether it did as it was asked. */
bool cupti_activity_flush(struct cupti_activity *activity, enum cupti_flush how);

#endif
