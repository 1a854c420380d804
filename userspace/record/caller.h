/* The user who asked for the recording. Under sudo, that is not the user that gtrace runs as. */
#ifndef USERSPACE_RECORD_CALLER_H
#define USERSPACE_RECORD_CALLER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct caller {
	uid_t uid;
	gid_t gid;
	bool through_sudo;
	uint64_t asked_at; /* ns since 1970 */
};

void caller_find(struct caller *caller);

/*
 * Finds the caller, and from here on opens files with the caller's rights and ownership. The rights
 * to use BPF are kept. On failure it prints one line and returns a negative errno.
 */
int caller_assume_file_access(struct caller *caller);

/* Gives up root for good. For the job, between fork and exec. Returns 0 or a negative errno. */
int caller_become(const struct caller *caller);

/* For verbs that have no use for root. A failure prints a line and returns a negative errno. */
int caller_give_up_root(void);

#endif
