/* Binaries as bytes, and as files that an imaginary process has mapped. */
#ifndef TESTS_UNIT_SPECIMEN_H
#define TESTS_UNIT_SPECIMEN_H

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/unit/unit.h"
#include "userspace/stacks/file_access.h"
#include "userspace/stacks/native.h"

struct specimen {
	unsigned char *bytes;
	size_t size;
};

static inline struct specimen read_specimen(const char *path)
{
	const int fd = open(path, O_RDONLY);
	struct stat status = { 0 };

	assert_int_equal(fstat(fd, &status), 0);

	const struct specimen specimen = { malloc((size_t)status.st_size + 1),
					   (size_t)status.st_size };

	assert_int_equal(read(fd, specimen.bytes, specimen.size), specimen.size);
	close(fd);
	return specimen;
}

/* It writes over a file that is there, as cp does. */
static inline void write_specimen(const char *path, struct specimen specimen)
{
	const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	assert_int_equal(write(fd, specimen.bytes, specimen.size), specimen.size);
	assert_int_equal(close(fd), 0);
}

/* The same mapping, but of the file that is at `path` now. */
static inline struct native_mapping mapping_of(const char *path, struct native_mapping mapping)
{
	struct file_identity identity = { 0 };

	assert_int_equal(file_access_identify(path, FILE_AS_CALLER, &identity), 0);
	mapping.path = path;
	mapping.inode = identity.inode;
	mapping.size = identity.size;
	mapping.modified = identity.modified;
	return mapping;
}

#endif
