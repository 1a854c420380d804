/* The launched command: starting it untouched, passing on signals that missed it, and its status.
 */
#ifndef USERSPACE_RECORD_JOB_H
#define USERSPACE_RECORD_JOB_H

#include "userspace/record/caller.h"
#include "userspace/record/capture.h"
#include "userspace/record/gpu_collector.h"
#include "userspace/record/inheritance.h"

#define EXIT_RECORDER_FAILED 125

struct job_setup {
	char **command;
	bool is_target;
	const struct caller *caller;
	const struct inheritance *inheritance;
	const struct gpu_collector *gpu; /* NULL for no injection */
};

/* All zeros is no job. */
struct job {
	pid_t pid;
	bool running;
	int status; /* as a shell gives it, once it is not running */
	struct capture *capture;
	struct {
		int signal; /* 0 if none is held */
		uint64_t received;
		uint64_t last_settled; /* what the job got before this was the previous signal */
	} held[2];
};

/* False if the command did not start. Then one line says why, and the status is 125, 126 or 127. */
bool job_launch(struct job *job, const struct job_setup *setup, struct capture *capture);

/* The recorder got SIGTERM or SIGHUP. The job gets it too, unless it turns out to have had it. */
void job_share_signal(struct job *job, int signal);

/* Notices the job's end, and forwards signals that are due. Call it every 100 ms or so. */
void job_tend(struct job *job);

#endif
