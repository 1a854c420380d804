/* Has sudo start the recorder of `record --sudo`. */
#ifndef USERSPACE_RECORD_SUDO_START_H
#define USERSPACE_RECORD_SUDO_START_H

#include <sys/types.h>

#include "userspace/record/inheritance.h"

/* The flag that tells the recorder where to connect. It is not for users. */
#define SUDO_LINK_FLAG "sudo-link"

/*
 * Returns once sudo has exited, with the link to the recorder, which is now a child of this
 * process. On failure it prints one line and returns a negative errno.
 */
int sudo_start(char *const *arguments, const struct inheritance *inheritance, int signal_fd,
	       pid_t *recorder);

#endif
