/*
 * Kernel capture: runs the BPF programs and sends their events to a sink as neutral records.
 * Where it may not, and the injection can still record something, it only names the processes.
 *
 * Call order: open; add targets and watch the job, at any time; arm; start; start the details; poll
 * often; stop; close. Errors are negative errno. Open, arm and watch_job print one line about
 * theirs.
 */
#ifndef USERSPACE_RECORD_CAPTURE_H
#define USERSPACE_RECORD_CAPTURE_H

#include <stdbool.h>
#include <sys/types.h>

#include "correlate/spool.h"

struct capture_options {
	bool all_tasks;
	int cgroup_fd;         /* selects the tasks in that directory and below, unless it is 0 */
	unsigned int left_out; /* the SOURCE_ bits that --trace did not name */
	bool verbose;
	bool can_do_without;    /* the recording is worth making with no kernel events */
	bool only_attaches;     /* to running jobs, which must then have the injection already */
	unsigned int sample_hz; /* 0 for no samples */
	unsigned int drain_threads; /* 0 is by the number of CPUs */
	uint64_t min_duration;
	uint64_t buffer_size; /* 0 is the default */
};

struct capture;

int capture_open(const struct capture_options *options, size_t target_count,
		 const struct record_sink *sink, struct capture **capture);

/* Accepts NULL. */
void capture_close(struct capture *capture);

/* False if it had to do without. */
bool capture_has_kernel(const struct capture *capture);

/* Names the writer behind the sink. Other threads may then write to its file, past the sink. */
void capture_share_spool(struct capture *capture, struct spool_writer *writer);

/* Selects a process and its descendants. A running one must be added before arming. */
int capture_add_target(struct capture *capture, pid_t pid);

/* Names the launched job. If it is a target, tracing begins at its exec. */
int capture_watch_job(struct capture *capture, pid_t pid);

/* What only the job's parent can tell a capture that has no kernel. */
void capture_note_launch(struct capture *capture);
void capture_note_exit(struct capture *capture, pid_t pid, int status);

/* When the kernel last sent the job SIGTERM or SIGHUP, or 0. It keeps working after the stop. */
uint64_t capture_job_signalled_at(const struct capture *capture, int signal);

/* Does the slow part of starting. */
int capture_arm(struct capture *capture);

/* Whether a process is traced. A running one is not until arming. Not for use after the stop. */
bool capture_traces(const struct capture *capture, pid_t pid);

/* Sends RECORD_START, for now or for an earlier `origin` unless that is 0. */
int capture_start(struct capture *capture, uint64_t origin, uint64_t *start_time);

/* Stacks go to the spool from a thread of their own, so RECORD_START must have been flushed. */
int capture_start_details(struct capture *capture, int spool_fd);

/* For a flight recorder, which moves them from file to file. */
struct details *capture_details(struct capture *capture);

/* Readable when a poll is due earlier than the regular one, every 100 ms. */
int capture_fd(const struct capture *capture);

/* Whether the next poll is due at once. */
bool capture_is_behind(const struct capture *capture);

int capture_poll(struct capture *capture);

/* Sends all that the kernel still holds. It frees the kernel's resources even if it fails. */
int capture_stop(struct capture *capture, uint64_t *stop_time);

#endif
