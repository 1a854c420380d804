/* Tries something in a child process, because drivers and profiling libraries crash and hang. */
#ifndef USERSPACE_DOCTOR_TRIAL_H
#define USERSPACE_DOCTOR_TRIAL_H

#include <stddef.h>

struct trial {
	/* Runs in the child, with `result` zeroed. Returns 0, or says why not on stderr. */
	int (*attempt)(void *context, void *result);
	void (*meanwhile)(void *context); /* called often in the parent; may be NULL */
	void *context;
	void *result; /* copied back however the child ends */
	size_t result_size;
	char complaint[512]; /* after a failure: the child's last line, or what became of it */
};

/* Returns 0, -ECANCELED if the attempt failed, or another negative errno if it did not return. */
int trial_run(struct trial *trial);

#endif
