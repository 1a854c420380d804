/*
 * One version of a file, kept readable after its path has gone. It is read and never mapped, so
 * truncating it cannot raise SIGBUS, and a read fails once the file has been written to.
 */
#ifndef USERSPACE_STACKS_PINNED_FILE_H
#define USERSPACE_STACKS_PINNED_FILE_H

#include <stddef.h>
#include <sys/types.h>

#include "userspace/stacks/file_access.h"

/* Where to look for a file. */
struct file_source {
	const char *path;
	struct file_identity identity;
	enum file_rights rights;
	pid_t pid;      /* in /proc, of a process in whose root the path lies; or 0 */
	uint64_t start; /* where that process has the file mapped, if it has */
	uint64_t end;
};

/* Shares out descriptors, and memory for snapshots. A file that loses its own is opened again. */
struct file_pool;
struct pinned_file;

struct file_pool *file_pool_new(void);
/* After its files have been closed. */
void file_pool_free(struct file_pool *pool);

/* NULL if no file with that identity can be opened. */
struct pinned_file *pinned_file_open(struct file_pool *pool, const struct file_source *source);
struct pinned_file *pinned_file_of_bytes(struct file_pool *pool, const void *bytes, size_t size);
void pinned_file_close(struct pinned_file *file);

/* Copies a small file that was written lately, since it may well be written over next. */
void pinned_file_snapshot(struct pinned_file *file);

/* Another process has mapped the file, and is the better place to look for it again. */
void pinned_file_seen(struct pinned_file *file, const struct file_source *source);

uint64_t pinned_file_size(const struct pinned_file *file);

/* Reads up to `size` bytes. Returns how many, which is 0 on any failure. */
size_t pinned_file_read(struct pinned_file *file, uint64_t offset, void *bytes, size_t size);

/* Lends the descriptor, or returns a negative errno. Trust what was read only if still intact. */
int pinned_file_descriptor(struct pinned_file *file);
bool pinned_file_intact(const struct pinned_file *file);

#endif
