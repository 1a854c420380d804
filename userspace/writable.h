#ifndef USERSPACE_WRITABLE_H
#define USERSPACE_WRITABLE_H

#include <poll.h>
#include <stdbool.h>

/* False if a write would have to wait for a pipe's reader or a stopped terminal. -1 is no limit. */
static inline bool is_writable_within(int fd, int timeout_ms)
{
	struct pollfd wanted = { .fd = fd, .events = POLLOUT };

	return poll(&wanted, 1, timeout_ms) != 0;
}

#endif
