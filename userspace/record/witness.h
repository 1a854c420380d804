/*
 * Tells without BPF whether a signal was for the recorder alone. The witness is an idle sibling of
 * the job, so whatever is sent to their process group, session, cgroup or tree reaches it too.
 */
#ifndef USERSPACE_RECORD_WITNESS_H
#define USERSPACE_RECORD_WITNESS_H

#include <stdint.h>
#include <sys/types.h>

/* All zeros is no witness. */
struct witness {
	pid_t pid;
	struct testimony *testimony;
};

/* SIGTERM and SIGHUP must be blocked. Returns 0 or a negative errno. */
int witness_start(struct witness *witness);

/* When `job` will last have been sent SIGTERM or SIGHUP along with the witness, or 0. */
uint64_t witness_signalled_at(const struct witness *witness, pid_t job, int signal);

void witness_dismiss(struct witness *witness);

#endif
