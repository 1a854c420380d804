#include "userspace/derived_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>

#include "correlate/format.h"
#include "correlate/spool.h"
#include "correlate/sqlite_file.h"
#include "userspace/message.h"
#include "userspace/safe_path.h"

static bool holds_recording(const char *path)
{
	struct sqlite_file database;
	struct stat status;

	/* Opening a FIFO or a device can have effects. */
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return false;

	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0)
		return false;

	const bool is_timeline = sqlite_file_inspect(fd, &database) == 0 &&
				 database.application_id == TIMELINE_APPLICATION_ID;
	const bool is_spool = spool_version(fd) >= 0;

	(void)close(fd);
	return is_timeline || is_spool;
}

/* `record` names its trace with -o, so that flag is easily given here in place of -i. */
int derived_file_check(const char *path, const char *input_path)
{
	char partial[PATH_MAX];

	(void)snprintf(partial, sizeof(partial), "%s" PARTIAL_SUFFIX, path);
	if (safe_path_is_same(path, input_path))
		message_error("-o: %s is the trace itself; give another name", path);
	else if (safe_path_is_same(partial, input_path))
		message_error("-o: writing %s would replace %s; give another name", path, partial);
	else if (holds_recording(path))
		message_error("-o: %s is a recording; read it with -i, or give another name", path);
	else
		return 0;
	return -EINVAL;
}

static int complain(const char *path, int err)
{
	message_error("cannot write %s: %s; give another place with -o", path,
		      safe_path_strerror(err));
	return err;
}

/* A new file would be none of these: another's, write-protected, mounted, or of several names. */
static bool is_replaceable(const char *path, const struct statx *old)
{
	return S_ISREG(old->stx_mode) && old->stx_nlink == 1 && old->stx_uid == geteuid() &&
	       !(old->stx_attributes & STATX_ATTR_MOUNT_ROOT) &&
	       faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0;
}

/* If this fails, it stays private. */
static void share_like_old(const struct staged_file *file)
{
	struct stat old;

	if (fstatat(file->directory, file->name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
	    S_ISREG(old.st_mode) && old.st_uid == geteuid() &&
	    fchown(file->fd, (uid_t)-1, old.st_gid) == 0)
		(void)fchmod(file->fd, old.st_mode & ACCESSPERMS);
}

/* Returns a descriptor for the stream, or a negative errno. */
static int open_target(struct derived_file *file)
{
	struct statx old;
	const bool exists =
		statx(AT_FDCWD, file->path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS, &old) == 0;

	if (exists ? is_replaceable(file->path, &old) : errno == ENOENT) {
		const int err = staged_file_open(file->path, &file->staged);

		file->is_staged = !err;
		if (file->is_staged) {
			share_like_old(&file->staged);

			const int fd = fcntl(file->staged.fd, F_DUPFD_CLOEXEC, 0);

			return fd < 0 ? -errno : fd;
		}
		staged_file_close(&file->staged);
		/* The file may be writable though its folder is not. */
		if (err != -EACCES)
			return err;
	}
	return safe_path_open(file->path, O_WRONLY | O_CREAT | O_TRUNC);
}

int derived_file_open(const char *path, struct derived_file *file)
{
	*file = (struct derived_file){ .output.width = SIZE_MAX, .path = path };
	/* Passing `ulimit -f` then fails the write, which gets its message. */
	(void)signal(SIGXFSZ, SIG_IGN);

	const int fd = open_target(file);

	file->output.stream = fd < 0 ? NULL : fdopen(fd, "w");
	if (file->output.stream)
		return 0;
	if (fd >= 0)
		(void)close(fd);
	if (file->is_staged)
		staged_file_close(&file->staged);
	return complain(path, fd < 0 ? fd : -ENOMEM);
}

int derived_file_close(struct derived_file *file, int err)
{
	struct output *const output = &file->output;

	if (!err && (fflush(output->stream) || output_is_lost(output)))
		err = complain(file->path, errno ? -errno : -EIO);
	if (fclose(output->stream) && !err)
		err = complain(file->path, -errno);
	if (!file->is_staged)
		return err;

	const int failure = err ? 0 : staged_file_publish(&file->staged, NULL);

	staged_file_close(&file->staged);
	return failure ? complain(file->path, failure) : err;
}
