#include "userspace/doctor/first_line.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int first_line_read(const char *path, char *line, size_t size)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	const ssize_t length = fd < 0 ? -1 : read(fd, line, size - 1);
	const int error = length < 0 ? -errno : 0;

	if (fd >= 0)
		(void)close(fd);
	line[length < 0 ? 0 : length] = '\0';
	line[strcspn(line, "\n")] = '\0';
	return error;
}
