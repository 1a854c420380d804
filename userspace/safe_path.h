/*
 * Opening what gtrace is about to write. With root's rights over files, a path is walked one name
 * at a time, and what another user may have put in the way is refused: a link that is not root's,
 * and a file to overwrite that is not root's alone. For any other user this is plain open().
 */
#ifndef USERSPACE_SAFE_PATH_H
#define USERSPACE_SAFE_PATH_H

#include <errno.h>
#include <stdbool.h>

/* No call on files gives this one. */
#define ERROR_PLANTED ENOTUNIQ

/* These return a descriptor or a negative errno. A new file gets mode 0600. */
int safe_path_open(const char *path, int flags);

/* The directory that holds `path`, for the *at() calls, and its name there. */
int safe_path_open_parent(const char *path, const char **name);

/* Returns 0 or a negative errno. */
int safe_path_unlink(const char *path);

/* For refusing to write over an input. */
bool safe_path_is_same(const char *one, const char *other);

/* strerror() of a negative errno, which knows ERROR_PLANTED. */
const char *safe_path_strerror(int error);

#endif
