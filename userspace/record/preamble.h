/* What a recording says about itself: where and how it was made, and what it leaves out. */
#ifndef USERSPACE_RECORD_PREAMBLE_H
#define USERSPACE_RECORD_PREAMBLE_H

#include "userspace/record/recorder.h"

/* Returns 0 or a negative errno. */
int preamble_write(const struct record_sink *sink, const struct record_options *options);

#endif
