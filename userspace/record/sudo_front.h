/*
 * The half of `record --sudo` that stays with the user. It has sudo start the recorder, and starts
 * the job itself, so that nothing of the job passes through sudo. sudo_link.h has the protocol.
 */
#ifndef USERSPACE_RECORD_SUDO_FRONT_H
#define USERSPACE_RECORD_SUDO_FRONT_H

#include "userspace/record/recorder.h"

/* `arguments` are those after the verb, up to a NULL. Returns the exit status. */
int sudo_front_run(const struct record_options *options, char *const *arguments);

#endif
