/* Turns CUPTI's activity records into messages. One thread at a time. */
#ifndef INJECTION_CUPTI_ACTIVITY_H
#define INJECTION_CUPTI_ACTIVITY_H

#include "injection/channel.h"
#include "injection/cupti_library.h"

struct cupti_activity {
	const struct cupti *cupti;
	struct channel *channel;
	struct ring_writer writer;
	bool batch_has_clock;
	bool reported_unreadable;
};

void cupti_activity_init(struct cupti_activity *activity, const struct cupti *cupti,
			 struct channel *channel);

/* Turns on every kind that it can, and reports the others. Returns CUPTI's error if none works. */
int cupti_activity_enable(struct cupti_activity *activity);

/* Turns off the kinds that this version of CUPTI can turn off safely. */
void cupti_activity_disable(const struct cupti_activity *activity, uint32_t version);

void cupti_activity_send_clock(struct cupti_activity *activity);

/* Sends the buffers that CUPTI has returned. */
void cupti_activity_send_returned(struct cupti_activity *activity);

/* Asks CUPTI for its buffers and sends them. Returns CUPTI's result. */
int cupti_activity_flush(struct cupti_activity *activity, enum cupti_flush how);

#endif
