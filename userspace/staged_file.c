#include "userspace/staged_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "userspace/safe_path.h"

struct proc_link {
	char path[sizeof("/proc/self/fd/-2147483648")];
};

static struct proc_link link_to(int fd)
{
	struct proc_link link;

	(void)snprintf(link.path, sizeof(link.path), "/proc/self/fd/%d", fd);
	return link;
}

/* A kill leaves nothing of such a file. NFS cannot make one, and only /proc can give it a name. */
static int create_nameless(int directory)
{
	const int fd = openat(directory, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);

	if (fd < 0 || faccessat(AT_FDCWD, link_to(fd).path, F_OK, AT_EACCESS) == 0)
		return fd;
	(void)close(fd);
	return -1;
}

/* A writer that was killed leaves one behind. */
static int remove_partial(const struct staged_file *file)
{
	return unlinkat(file->directory, file->partial, 0) && errno != ENOENT ? -errno : 0;
}

int staged_file_open(const char *path, struct staged_file *file)
{
	*file = (struct staged_file){ .fd = -1 };
	file->directory = safe_path_open_parent(path, &file->name);
	if (file->directory < 0)
		return file->directory;
	(void)snprintf(file->partial, sizeof(file->partial), "%.*s" PARTIAL_SUFFIX,
		       (int)(sizeof(file->partial) - sizeof(PARTIAL_SUFFIX)), file->name);
	file->fd = create_nameless(file->directory);
	if (file->fd >= 0)
		return 0;

	const int error = remove_partial(file);

	if (error)
		return error;
	file->fd =
		openat(file->directory, file->partial, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	file->is_partial = file->fd >= 0;
	return file->is_partial ? 0 : -errno;
}

static int link_as(const struct staged_file *file, const char *name)
{
	return linkat(AT_FDCWD, link_to(file->fd).path, file->directory, name, AT_SYMLINK_FOLLOW)
		       ? -errno
		       : 0;
}

static int take_name(struct staged_file *file)
{
	if (!file->is_partial) {
		int error = link_as(file, file->name);

		/* Only a rename replaces a file. */
		if (error != -EEXIST)
			return error;
		error = remove_partial(file) ?: link_as(file, file->partial);
		if (error)
			return error;
	}
	file->is_partial =
		renameat(file->directory, file->partial, file->directory, file->name) != 0;
	return file->is_partial ? -errno : 0;
}

static int set_aside(const struct staged_file *file, const char *suffix)
{
	char old[NAME_MAX + 1];

	if (snprintf(old, sizeof(old), "%s%s", file->name, suffix) >= (int)sizeof(old))
		return -ENAMETOOLONG;
	return renameat(file->directory, file->name, file->directory, old) && errno != ENOENT
		       ? -errno
		       : 0;
}

/* Without this, a crash could keep a spool's removal and lose its trace's name. */
static int sync_directory(const struct staged_file *file)
{
	const int fd = openat(file->directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	const int error = fd < 0 || fsync(fd) ? -errno : 0;

	if (fd >= 0)
		(void)close(fd);
	/* Any other error only says that this directory cannot be synced. */
	return error == -EIO || error == -ENOSPC || error == -EDQUOT ? error : 0;
}

int staged_file_publish(struct staged_file *file, const char *old_suffix)
{
	int error = fsync(file->fd) && errno != EINVAL ? -errno : 0;

	if (!error && old_suffix)
		error = set_aside(file, old_suffix);
	if (!error)
		error = take_name(file);
	return error ?: sync_directory(file);
}

void staged_file_close(struct staged_file *file)
{
	if (file->is_partial)
		(void)remove_partial(file);
	if (file->fd >= 0)
		(void)close(file->fd);
	if (file->directory >= 0)
		(void)close(file->directory);
}
