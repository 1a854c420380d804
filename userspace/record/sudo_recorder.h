/* The half of `record --sudo` that sudo starts. sudo_link.h has the protocol. */
#ifndef USERSPACE_RECORD_SUDO_RECORDER_H
#define USERSPACE_RECORD_SUDO_RECORDER_H

#include "userspace/record/recorder.h"

/* Records for the front that listens at `link_name`. Returns the exit status. */
int sudo_recorder_run(const struct record_options *options, const char *link_name);

#endif
