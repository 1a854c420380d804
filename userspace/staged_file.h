/*
 * A file that takes its name only once it is whole. Until then the name keeps what it had. Errors
 * are negative errno, and nothing is printed.
 */
#ifndef USERSPACE_STAGED_FILE_H
#define USERSPACE_STAGED_FILE_H

#include <limits.h>
#include <stdbool.h>

/* Whatever has this after the file's name is replaced. */
#define PARTIAL_SUFFIX ".partial"

struct staged_file {
	int fd;
	/* All names are relative to it, so that nobody can swap it for another midway. */
	int directory;
	const char *name;
	char partial[NAME_MAX + 1];
	bool is_partial; /* it has that name now */
};

/* It has mode 0600. `path` must outlive it. Close it even if this fails. */
int staged_file_open(const char *path, struct staged_file *file);

/* Syncs and names it. What had the name gets `old_suffix` added, or is gone if that is NULL. */
int staged_file_publish(struct staged_file *file, const char *old_suffix);

/* Throws it away, unless it was published. */
void staged_file_close(struct staged_file *file);

#endif
