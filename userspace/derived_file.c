#include "userspace/derived_file.h"

#include <errno.h>
#include <fcntl.h>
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
	if (safe_path_is_same(path, input_path))
		message_error("-o: %s is the trace itself; give another name", path);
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

int derived_file_open(const char *path, struct output *output)
{
	const int fd = safe_path_open(path, O_WRONLY | O_CREAT | O_TRUNC);

	if (fd < 0)
		return complain(path, fd);
	*output = (struct output){ fdopen(fd, "w"), .width = SIZE_MAX };
	if (output->stream)
		return 0;
	(void)close(fd);
	return complain(path, -ENOMEM);
}

int derived_file_close(const char *path, struct output *output, int err)
{
	if (!err && (fflush(output->stream) || output_is_lost(output)))
		err = complain(path, errno ? -errno : -EIO);
	if (fclose(output->stream) && !err)
		err = complain(path, -errno);
	return err;
}
