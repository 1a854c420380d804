#include "userspace/stacks/file_access.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifndef FUSE_SUPER_MAGIC /* in the headers from Linux 5.17 */
#define FUSE_SUPER_MAGIC 0x65735546
#endif

/* Not blocking also keeps us from waiting for another process's lease. */
#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

uid_t file_access_user(void)
{
	return (uid_t)setfsuid((uid_t)-1);
}

struct file_identity file_identity_of(const struct stat *status)
{
	return (struct file_identity){
		.inode = status->st_ino,
		.size = (uint64_t)status->st_size,
		.modified = (uint64_t)status->st_mtim.tv_sec * 1000000000 +
			    (uint64_t)status->st_mtim.tv_nsec,
	};
}

static int open_with(enum file_rights rights, int directory, const char *path, int flags)
{
	int fd = openat(directory, path, flags);

	if (fd >= 0)
		return fd;

	int error = errno;

	if ((error != EACCES && error != EPERM) || rights == FILE_AS_CALLER || geteuid() != 0)
		return -error;

	/* Unlike seteuid(), this leaves the other threads as they are. */
	const uid_t caller = (uid_t)setfsuid(0);

	fd = openat(directory, path, flags);
	error = errno;
	(void)setfsuid(caller); /* root may take any id */
	return fd >= 0 ? fd : -error;
}

/* Returns an O_PATH descriptor of a regular file. */
static int find(enum file_rights rights, int directory, const char *path, int flags,
		struct stat *status)
{
	const int found = open_with(rights, directory, path, O_PATH | O_CLOEXEC | flags);

	if (found < 0 || (fstat(found, status) == 0 && S_ISREG(status->st_mode)))
		return found;
	close(found);
	return -EINVAL;
}

static int open_found(enum file_rights rights, int found, int directory, const char *path)
{
	char link[sizeof("/proc/self/fd/") + 10];
	struct stat before;
	struct stat after;

	(void)snprintf(link, sizeof(link), "/proc/self/fd/%d", found); /* it fits */

	int fd = open_with(rights, AT_FDCWD, link, READ_FLAGS);

	if (fd != -ENOENT)
		return fd;
	/* We are not in this /proc. That leaves the path, which may lead elsewhere by now. */
	fd = open_with(rights, directory, path, READ_FLAGS | O_NOFOLLOW);
	if (fd < 0 || (fstat(found, &before) == 0 && fstat(fd, &after) == 0 &&
		       before.st_dev == after.st_dev && before.st_ino == after.st_ino))
		return fd;
	close(fd);
	return -ESTALE;
}

int file_access_identify(const char *path, enum file_rights rights, struct file_identity *identity)
{
	struct stat status;
	const int found = find(rights, AT_FDCWD, path, 0, &status);

	if (found < 0)
		return found;
	close(found);
	*identity = file_identity_of(&status);
	return 0;
}

/* These file systems tell stat() another number than the one that the mapped inode has. */
static bool renumbers_inodes(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) == 0 &&
	       (system.f_type == OVERLAYFS_SUPER_MAGIC || system.f_type == FUSE_SUPER_MAGIC);
}

int file_access_open(const char *path, enum file_rights rights,
		     const struct file_identity *expected)
{
	struct stat status;
	const int found = find(rights, AT_FDCWD, path, 0, &status);

	if (found < 0)
		return found;

	const struct file_identity actual = file_identity_of(&status);
	const bool same = actual.size == expected->size && actual.modified == expected->modified &&
			  (actual.inode == expected->inode || renumbers_inodes(found));
	const int fd = same ? open_found(rights, found, AT_FDCWD, path) : -ESTALE;

	close(found);
	return fd;
}

int file_access_open_owned(int directory, const char *name, uid_t owner)
{
	struct stat status;
	const int found = find(FILE_AS_CALLER, directory, name, O_NOFOLLOW, &status);

	if (found < 0)
		return found;

	const bool owned = status.st_uid == owner || status.st_uid == 0;
	const int fd = owned ? open_found(FILE_AS_CALLER, found, directory, name) : -EPERM;

	close(found);
	return fd;
}
