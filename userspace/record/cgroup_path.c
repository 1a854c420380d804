#include "userspace/record/cgroup_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <mntent.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "userspace/message.h"

#define CONTROLLER_SIZE 64

static int open_if_cgroup(const char *directory)
{
	const int fd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statfs system;

	if (fd < 0)
		return errno == ENOTDIR ? -ENOENT : -errno;
	if (fstatfs(fd, &system) == 0 &&
	    (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC))
		return fd;
	(void)close(fd);
	return -ENOENT;
}

/* Under each mount of that type that has `controller`, unless that is NULL. */
static int open_under_mounts(const char *type, const char *controller, const char *path)
{
	FILE *const mounts = setmntent("/proc/self/mounts", "re");
	int fd = -ENOENT;

	if (!mounts)
		return -errno;
	for (const struct mntent *mount; fd == -ENOENT && (mount = getmntent(mounts));) {
		char directory[PATH_MAX];

		if (strcmp(mount->mnt_type, type) != 0 ||
		    (controller && !hasmntopt(mount, controller)))
			continue;
		fd = snprintf(directory, sizeof(directory), "%s/%s", mount->mnt_dir, path) <
				     PATH_MAX
			     ? open_if_cgroup(directory)
			     : -ENAMETOOLONG;
	}
	(void)endmntent(mounts);
	return fd;
}

/* A line is "ID:CONTROLLERS:PATH", with no controllers for v2. */
static int open_any_form(const char *text)
{
	const char *const controllers = text + strspn(text, "0123456789");
	const char *const colon = *controllers == ':' ? strchr(controllers + 1, ':') : NULL;
	char first[CONTROLLER_SIZE];

	if (colon == controllers + 1)
		return open_under_mounts("cgroup2", NULL, colon + 1);
	if (colon) {
		(void)snprintf(first, sizeof(first), "%.*s", (int)strcspn(controllers + 1, ",:"),
			       controllers + 1);
		return open_under_mounts("cgroup", first, colon + 1);
	}

	int fd = open_if_cgroup(text);

	if (fd == -ENOENT)
		fd = open_under_mounts("cgroup2", NULL, text);
	return fd == -ENOENT ? open_under_mounts("cgroup", NULL, text) : fd;
}

int cgroup_path_open(const char *text)
{
	const int fd = *text ? open_any_form(text) : -ENOENT;

	if (fd == -ENOENT)
		message_error(
			"--cgroup: there is no cgroup '%s'; give its directory, or its line from /proc/PID/cgroup",
			text);
	else if (fd < 0)
		message_error("--cgroup: cannot open '%s': %s; check the path and its permissions",
			      text, strerror(-fd));
	return fd;
}
