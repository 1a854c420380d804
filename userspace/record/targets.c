#include "userspace/record/targets.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "userspace/message.h"
#include "userspace/record/cgroup_path.h"

static void explain(pid_t pid, int error)
{
	if (error == ESRCH)
		message_error("no process has pid %d; look it up with ps", pid);
	else if (error == EINVAL || error == ENOENT)
		message_error("%d is a thread; give -p the pid of its process", pid);
	else
		message_error("cannot watch pid %d: %s; check 'ulimit -n'", pid, strerror(error));
}

int targets_open(struct targets *targets, const pid_t *pids, size_t count)
{
	if (!count)
		return 0;
	targets->alive = calloc(count, sizeof(*targets->alive));
	if (!targets->alive) {
		message_error("out of memory");
		return -ENOMEM;
	}
	for (; targets->count < count; targets->count++) {
		const int fd = (int)syscall(SYS_pidfd_open, pids[targets->count], 0);
		const int error = errno;

		if (fd < 0) {
			explain(pids[targets->count], error);
			return -error;
		}
		targets->alive[targets->count] = (struct pollfd){ .fd = fd, .events = POLLIN };
	}
	return 0;
}

int targets_open_cgroup(struct targets *targets, const char *path)
{
	const int fd = cgroup_path_open(path);

	if (fd < 0)
		return fd;
	targets->cgroup_fd = fd;
	return 0;
}

bool targets_have_exited(const struct targets *targets)
{
	if (targets->cgroup_fd)
		return faccessat(targets->cgroup_fd, "cgroup.procs", F_OK, 0) && errno == ENOENT;
	return targets->count && poll(targets->alive, targets->count, 0) == (int)targets->count;
}

void targets_close(struct targets *targets)
{
	for (size_t i = 0; i < targets->count; i++)
		(void)close(targets->alive[i].fd);
	if (targets->cgroup_fd)
		(void)close(targets->cgroup_fd);
	free(targets->alive);
	*targets = (struct targets){ 0 };
}
