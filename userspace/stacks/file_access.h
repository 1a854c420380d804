/*
 * Opens paths that a traced process chose. Such a path may name a FIFO or a device, where opening
 * alone would block or have effects, so a file is found, then judged, and only then opened.
 */
#ifndef USERSPACE_STACKS_FILE_ACCESS_H
#define USERSPACE_STACKS_FILE_ACCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/*
 * Under sudo, files are opened as the caller, whom NFS does not squash. Root's rights come second,
 * and are only for files that are then proved to be what a process mapped.
 */
enum file_rights {
	FILE_AS_CALLER,
	FILE_AS_CALLER_OR_ROOT
};

struct file_identity {
	uint64_t inode;
	uint64_t size;
	uint64_t modified; /* ns since 1970 */
};

struct file_identity file_identity_of(const struct stat *status);

/* Returns 0 or a negative errno, which is -EINVAL for anything but a regular file. */
int file_access_identify(const char *path, enum file_rights rights, struct file_identity *identity);

/* Returns a descriptor or a negative errno, which is -ESTALE for any file but the expected one. */
int file_access_open(const char *path, enum file_rights rights,
		     const struct file_identity *expected);

/* Likewise for a file in `directory` that is no link, and belongs to `owner` or root. */
int file_access_open_owned(int directory, const char *name, uid_t owner);

/* Whose rights this thread opens files with. */
uid_t file_access_user(void);

#endif
