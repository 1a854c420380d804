/*
 * The kernel's side of a capture: the BPF programs, their rings and their sweeps. Each function
 * does what its namesake in capture.h describes.
 */
#ifndef USERSPACE_RECORD_HOOKS_H
#define USERSPACE_RECORD_HOOKS_H

#include "userspace/record/capture.h"
#include "userspace/record/clock.h"

/* How often the counters are sealed. */
#define EPOCH_NS (500 * NS_PER_MS)

struct hooks;

/* `*refused` is set if the kernel will not have the programs, and for no mere shortage. */
int hooks_open(const struct capture_options *options, size_t target_count,
	       const struct record_sink *sink, struct hooks **hooks, bool *refused);
void hooks_close(struct hooks *hooks);

void hooks_share_spool(struct hooks *hooks, struct spool_writer *writer);
int hooks_add_target(struct hooks *hooks, pid_t pid);
int hooks_watch_job(struct hooks *hooks, pid_t pid);
uint64_t hooks_job_signalled_at(const struct hooks *hooks, int signal);
int hooks_arm(struct hooks *hooks);
bool hooks_traces(const struct hooks *hooks, pid_t pid);

/* RECORD_START has been sent. */
int hooks_start(struct hooks *hooks, uint64_t now);
struct details *hooks_details(struct hooks *hooks);

int hooks_fd(const struct hooks *hooks);
bool hooks_is_behind(const struct hooks *hooks);
int hooks_poll(struct hooks *hooks);
int hooks_stop(struct hooks *hooks, uint64_t *stop_time);

#endif
