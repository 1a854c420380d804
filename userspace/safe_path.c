#include "userspace/safe_path.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "userspace/stacks/file_access.h"

#define PRIVATE_MODE 0600
#define LINKS_MAX    40 /* as in the kernel */

static int open_in(int directory, const char *name, int flags)
{
	const int fd = openat(directory, name, flags | O_CLOEXEC, PRIVATE_MODE);

	return fd < 0 ? -errno : fd;
}

/* Only root makes devices, though a terminal belongs to its user. */
static bool may_be_planted(const struct stat *status)
{
	if (S_ISREG(status->st_mode) && status->st_nlink > 1)
		return true;
	return status->st_uid != 0 && !S_ISCHR(status->st_mode) && !S_ISDIR(status->st_mode);
}

/* It is judged before opening, which a FIFO would block, and again before any harm is done. */
static int open_to_overwrite(int directory, const char *name, int flags)
{
	struct stat status;
	const bool exists = fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0;

	if (exists && may_be_planted(&status))
		return -ERROR_PLANTED;

	const int fd = open_in(directory, name, (flags & ~O_TRUNC) | (exists ? 0 : O_EXCL));
	int error = 0;

	if (fd < 0 || !exists)
		return fd;
	if (fstat(fd, &status) || may_be_planted(&status))
		error = -ERROR_PLANTED;
	else if (S_ISREG(status.st_mode) && ftruncate(fd, 0))
		error = -errno;
	if (error)
		(void)close(fd);
	return error ? error : fd;
}

/* Puts a link's target before the rest of the path. `path` may be where `rest` lies. */
static int splice_target(int link, const char *rest, char path[PATH_MAX])
{
	char spliced[PATH_MAX];
	const ssize_t length = readlinkat(link, "", spliced, sizeof(spliced));

	if (length < 0)
		return -errno;
	if ((size_t)length + strlen(rest) >= PATH_MAX)
		return -ENAMETOOLONG;
	memcpy(spliced + length, rest, strlen(rest) + 1);
	memcpy(path, spliced, strlen(spliced) + 1);
	return 0;
}

enum finding {
	FOUND_NO_LINK,
	FOUND_KERNELS_LINK, /* such as /proc/self/fd/1, which only the kernel can follow */
	FOUND_ROOTS_LINK,   /* and `path` now goes through its target */
};

/* Returns a finding or a negative errno. */
static int examine(int directory, const char *name, const char *rest, char path[PATH_MAX])
{
	const int fd = open_in(directory, name, O_PATH | O_NOFOLLOW);
	struct statfs system;
	struct stat status;
	int result;

	if (fd < 0)
		return FOUND_NO_LINK;
	if (fstat(fd, &status) || !S_ISLNK(status.st_mode))
		result = FOUND_NO_LINK;
	else if (status.st_uid != 0)
		result = -ERROR_PLANTED;
	else if (fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
		result = FOUND_KERNELS_LINK;
	else if (!(result = splice_target(fd, rest, path)))
		result = FOUND_ROOTS_LINK;
	(void)close(fd);
	return result;
}

struct walk {
	char path[PATH_MAX];
	const char *next; /* NULL once `at` is the result */
	int at;           /* a descriptor, AT_FDCWD, or a negative errno if it is the result */
	int links;
};

static void move(struct walk *walk, int to, const char *next)
{
	if (walk->at >= 0)
		(void)close(walk->at);
	walk->at = to;
	walk->next = to < 0 ? NULL : next;
}

static void step(struct walk *walk, int last_flags)
{
	/* A leading slash counts as a name. */
	const size_t length = *walk->next == '/' ? 1 : strcspn(walk->next, "/");
	const char *const rest = walk->next + length;
	const char *const next = rest + strspn(rest, "/");
	const int flags = *next ? O_PATH | O_DIRECTORY : last_flags | (*rest ? O_DIRECTORY : 0);
	char name[PATH_MAX];

	(void)snprintf(name, sizeof(name), "%.*s", (int)length, walk->next);

	/* O_EXCL follows no link, whoever made it. */
	const int found =
		flags & O_EXCL ? FOUND_NO_LINK : examine(walk->at, name, rest, walk->path);

	if (found < 0)
		move(walk, found, NULL);
	else if (found == FOUND_ROOTS_LINK && ++walk->links > LINKS_MAX)
		move(walk, -ELOOP, NULL);
	else if (found == FOUND_ROOTS_LINK)
		walk->next = walk->path;
	else if (found == FOUND_NO_LINK && flags & O_TRUNC)
		move(walk, open_to_overwrite(walk->at, name, flags | O_NOFOLLOW), NULL);
	else
		move(walk,
		     open_in(walk->at, name, flags | (found == FOUND_NO_LINK ? O_NOFOLLOW : 0)),
		     *next ? next : NULL);
}

int safe_path_open(const char *path, int flags)
{
	struct walk walk = { .next = walk.path, .at = AT_FDCWD };

	if (file_access_user() != 0)
		return open_in(AT_FDCWD, path, flags);
	if (snprintf(walk.path, sizeof(walk.path), "%s", path) >= (int)sizeof(walk.path))
		return -ENAMETOOLONG;
	while (walk.next)
		step(&walk, flags);
	return walk.at;
}

int safe_path_open_parent(const char *path, const char **name)
{
	const char *const slash = strrchr(path, '/');
	char parent[PATH_MAX];

	*name = slash ? slash + 1 : path;
	if (snprintf(parent, sizeof(parent), "%.*s.", (int)(*name - path), path) >= PATH_MAX)
		return -ENAMETOOLONG;
	return safe_path_open(parent, O_PATH | O_DIRECTORY);
}

int safe_path_unlink(const char *path)
{
	const char *name;
	const int directory = safe_path_open_parent(path, &name);

	if (directory < 0)
		return directory;

	const int error = unlinkat(directory, name, 0) ? -errno : 0;

	(void)close(directory);
	return error;
}

bool safe_path_is_same(const char *one, const char *other)
{
	struct stat a;
	struct stat b;

	return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

const char *safe_path_strerror(int error)
{
	return error == -ERROR_PLANTED
		       ? "root does not write through a link or over a file that another user may have put there"
		       : strerror(-error);
}
