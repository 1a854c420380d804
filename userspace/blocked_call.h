/* What one of gtrace's own threads is waiting in, for the message of a time-out. */
#ifndef USERSPACE_BLOCKED_CALL_H
#define USERSPACE_BLOCKED_CALL_H

#include <sys/types.h>

struct blocked_call {
	char text[512]; /* "pread64 on /data/run.sqlite", or as much of that as can be told */
};

/* If it waits for a side thread, the call is that one's. Touches no file system but /proc. */
struct blocked_call blocked_call_of(pid_t tid);

#endif
