/* The event sources that --trace chooses from. A set is made of the SOURCE_ bits. */
#ifndef USERSPACE_RECORD_SOURCES_H
#define USERSPACE_RECORD_SOURCES_H

#include "bpf/events.h"
#include "correlate/records.h"

/* Adds the named sources and what they need. On failure it prints one line and returns -EINVAL. */
int sources_parse(const char *list, unsigned int *set);

/* Says in the trace which sources are on, and why each of those in `left_out` has no events. */
int sources_describe(const struct record_sink *sink, unsigned int set, unsigned int left_out);

#endif
