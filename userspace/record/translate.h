/* From the BPF programs' events to neutral records. */
#ifndef USERSPACE_RECORD_TRANSLATE_H
#define USERSPACE_RECORD_TRANSLATE_H

#include "correlate/records.h"

/* Returns what the sink does. */
int translate_event(const struct record_sink *sink, const void *event);

#endif
