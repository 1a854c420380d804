/* One run of `gtrace record`, from the checks before it to the job's exit status. */
#ifndef USERSPACE_RECORD_RECORDER_H
#define USERSPACE_RECORD_RECORDER_H

#include "userspace/record/capture.h"
#include "userspace/record/job.h"
#include "userspace/record/spooler.h"

struct record_options {
	char **command; /* NULL if none */
	pid_t *pids;
	size_t pid_count;
	const char *cgroup; /* NULL if none */
	const char *output;
	uint64_t duration; /* 0 is no limit */
	uint64_t delay;
	unsigned int sources; /* that --trace named; 0 if it was not given */
	bool no_cuda;
	bool sudo;
	const char *sudo_link; /* given only to the recorder that --sudo starts */
	int front_link;        /* the same, once it is connected; else 0 */
	struct spooler_options spooler;
	struct gpu_options gpu;
	struct capture_options capture;
};

/* Returns the exit status. */
int recorder_run(const struct record_options *options);

#endif
