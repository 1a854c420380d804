/* The processes given with -p. They are held by pidfd, so a reused pid is not mistaken for one. */
#ifndef USERSPACE_RECORD_TARGETS_H
#define USERSPACE_RECORD_TARGETS_H

#include <poll.h>
#include <stdbool.h>
#include <sys/types.h>

/* All zeros is none. */
struct targets {
	struct pollfd *alive;
	size_t count;
};

/* On failure it prints one line and returns a negative errno. Close it either way. */
int targets_open(struct targets *targets, const pid_t *pids, size_t count);

/* False if there never were any. */
bool targets_have_exited(const struct targets *targets);

void targets_close(struct targets *targets);

#endif
