/* What /proc tells any user of a thread. */
#ifndef USERSPACE_RECORD_PROC_TASK_H
#define USERSPACE_RECORD_PROC_TASK_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct proc_task {
	pid_t tid;
	pid_t ppid;
	uint64_t start; /* on clock_now()'s clock, and up to 10 ms early */
	bool is_over;   /* its whole process has exited, and is yet to be reaped */
	char comm[16];
};

/* False if it is gone. */
bool proc_task_read(pid_t pid, pid_t tid, struct proc_task *task);

/* Whether one of its files, such as "maps", holds a text. Only the task's user may read these. */
bool proc_task_mentions(pid_t tid, const char *file, const char *text);

#endif
