/*
 * The processes given with -p, or the cgroup given with --cgroup. Both are held by descriptor, so
 * that a reused pid or name is not mistaken for one.
 */
#ifndef USERSPACE_RECORD_TARGETS_H
#define USERSPACE_RECORD_TARGETS_H

#include <poll.h>
#include <stdbool.h>
#include <sys/types.h>

/* All zeros is none. */
struct targets {
	struct pollfd *alive;
	size_t count;
	int cgroup_fd;
};

/* On failure these print one line and return a negative errno. Close it either way. */
int targets_open(struct targets *targets, const pid_t *pids, size_t count);
int targets_open_cgroup(struct targets *targets, const char *path);

/* Or the cgroup has been removed. False if there never were any. */
bool targets_have_exited(const struct targets *targets);

void targets_close(struct targets *targets);

#endif
