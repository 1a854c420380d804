/*
 * The process settings that the recorder changes for itself: signal mask, two signals' actions and
 * the descriptor limit. The job must start with the originals, as it would without gtrace.
 */
#ifndef USERSPACE_RECORD_INHERITANCE_H
#define USERSPACE_RECORD_INHERITANCE_H

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

struct inheritance {
	sigset_t mask;
	struct sigaction on_child;
	unsigned long on_setxid[4]; /* the kernel's struct sigaction */
	struct rlimit descriptors;
};

/* Saves and changes them. Returns a descriptor for inheritance_next_signal(), or negative errno. */
int inheritance_take_over(struct inheritance *original);

/* The next of SIGINT, SIGTERM, SIGHUP and SIGCHLD that is pending and wanted, or 0. */
int inheritance_next_signal(int signal_fd);

/* For the job, between fork and exec. Returns 0 or a negative errno. */
int inheritance_restore(const struct inheritance *original);

#endif
