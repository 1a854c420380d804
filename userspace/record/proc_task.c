#include "userspace/record/proc_task.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/record/clock.h"

/* The fields of `stat`, as proc(5) numbers them. */
#define FIELD_STATE   3
#define FIELD_PPID    4
#define FIELD_THREADS 20
#define FIELD_START   22

/* `text` begins with the space before FIELD_STATE. */
static uint64_t number_in(const char *text, int field)
{
	for (int at = FIELD_STATE; text && at < field; at++)
		text = strchr(text + 1, ' ');
	return text ? strtoull(text, NULL, 10) : 0;
}

static uint64_t time_of_tick(uint64_t tick)
{
	const uint64_t now = clock_now();
	const uint64_t uptime = clock_since_boot();
	const uint64_t age =
		uptime - MIN(uptime, tick * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK)));

	return now - MIN(now, age);
}

bool proc_task_read(pid_t pid, pid_t tid, struct proc_task *task)
{
	char text[1024];

	(void)snprintf(text, sizeof(text), "/proc/%d/task/%d/stat", pid, tid);

	FILE *const file = fopen(text, "re");

	if (!file)
		return false;
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	(void)fclose(file); /* it was only read */

	/* The name may hold anything, brackets and newlines too. */
	const char *const opening = strchr(text, '(');
	const char *const closing = strrchr(text, ')');

	if (!opening || !closing || closing[1] != ' ')
		return false;

	const char *const fields = closing + 1;

	*task = (struct proc_task){
		.tid = tid,
		.ppid = (pid_t)number_in(fields, FIELD_PPID),
		.start = time_of_tick(number_in(fields, FIELD_START)),
		.is_over = fields[1] == 'Z' && number_in(fields, FIELD_THREADS) <= 1,
	};
	(void)snprintf(task->comm, sizeof(task->comm), "%.*s", (int)(closing - opening - 1),
		       opening + 1);
	return true;
}

bool proc_task_mentions(pid_t tid, const char *file, const char *text)
{
	char path[64];
	char *piece = NULL;
	size_t size = 0;
	bool found = false;

	(void)snprintf(path, sizeof(path), "/proc/%d/%s", tid, file);

	FILE *const stream = fopen(path, "re");

	if (!stream)
		return false;
	while (!found && getdelim(&piece, &size, '\0', stream) > 0)
		found = strstr(piece, text);
	free(piece);
	(void)fclose(stream); /* it was only read */
	return found;
}
