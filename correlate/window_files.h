/*
 * A flight recorder's spool. FILE.spool holds only the window's length, and the events are in the
 * directory FILE.spool.d, laid out in docs/flight-recorder.md: a series of segments, and a head
 * with what still holds of those that have expired. Each is a spool. Errors are negative errno.
 */
#ifndef CORRELATE_WINDOW_FILES_H
#define CORRELATE_WINDOW_FILES_H

#include <stddef.h>
#include <stdint.h>

#define WINDOW_DIRECTORY_SUFFIX ".d"
/* The key of the one record in FILE.spool. */
#define WINDOW_LENGTH_KEY "window_ns"

/* Open files, which stay readable however far the recorder moves on. */
struct window_files {
	int head; /* -1 if nothing has expired */
	int *segments;
	size_t count;
};

/* The window's length, 0 if the spool is a plain one, or a negative errno. */
int64_t window_length_of(int spool_fd);

/* Each of these three returns a descriptor. `spool` is relative to `parent`. A link is refused. */
int window_directory_create(int parent, const char *spool);
int window_directory_open(int parent, const char *spool);
int window_segment_create(int directory, uint64_t number);

/* Safe while a recorder is at work. -ENODATA if there is no segment. */
int window_files_open(int directory, struct window_files *files);
void window_files_close(struct window_files *files);

/*
 * Folds the oldest segment into the head and removes it. Wherever this is cut short, the directory
 * holds a whole window. Returns the new head's size.
 */
int64_t window_files_expire(int directory, uint64_t number);

/* Removes the directory that belongs to a spool. Files that are not gtrace's make that fail. */
int window_directory_remove(int parent, const char *spool);

#endif
