/* The job: starting it untouched, passing on signals that missed it, and its status. */
#ifndef USERSPACE_RECORD_JOB_H
#define USERSPACE_RECORD_JOB_H

#include "userspace/record/caller.h"
#include "userspace/record/capture.h"
#include "userspace/record/gpu_collector.h"
#include "userspace/record/inheritance.h"
#include "userspace/record/witness.h"

#define EXIT_RECORDER_FAILED 125

struct job_setup {
	char **command;
	bool is_target;
	const struct caller *caller;
	const struct inheritance *inheritance;
	const struct gpu_collector *gpu; /* NULL for no injection */
	int front_link; /* under --sudo, to the process that starts the job for us; else 0 */
};

/* All zeros is no job. */
struct job {
	pid_t pid;
	bool running;
	int status; /* as a shell gives it, once it is not running */
	int gate;   /* a socket at which it waits between fork and exec; else 0 */
	int front_link;
	struct capture *capture; /* NULL in the front of --sudo */
	struct witness witness;  /* where the capture cannot see the job's signals */
	struct {
		int signal; /* 0 if none is held */
		uint64_t received;
		uint64_t last_settled; /* what the job got before this was the previous signal */
	} held[2];
};

/* False if the command did not start. Then one line says why, and the status is 125, 126 or 127. */
bool job_launch(struct job *job, const struct job_setup *setup, struct capture *capture);

/* The two steps of a launch, for the front of --sudo. Each is false as job_launch() is. */
bool job_fork(struct job *job, const struct job_setup *setup);
bool job_release(struct job *job, bool may_run);

/* Whether it is between those steps. */
bool job_is_held(const struct job *job);

/* The recorder got SIGTERM or SIGHUP. The job gets it too, unless it turns out to have had it. */
void job_share_signal(struct job *job, int signal);

/* Notices the job's end, and forwards signals that are due. Call it every 100 ms or so. */
void job_tend(struct job *job);

#endif
