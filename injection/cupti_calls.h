/* The few API calls that gtrace hears of as they happen, on the job's own threads. */
#ifndef INJECTION_CUPTI_CALLS_H
#define INJECTION_CUPTI_CALLS_H

#include "injection/channel.h"
#include "injection/cupti_library.h"

/* Turns on the callbacks that the recorder's options need. */
void cupti_calls_enable(const struct cupti *cupti, void *subscriber, struct channel *channel);

/* Takes a callback in the driver's or the runtime's domain. */
void cupti_calls_notice(uint32_t domain, uint32_t id, const struct cupti_call_site *site);

/*
 * When the latest synchronisation that has returned began, or 0. CUPTI owes a record of it. These
 * calls are the witnesses because they are slow anyway.
 */
uint64_t cupti_calls_last_witnessed(void);

#endif
