/*
 * Small CUDA jobs, each run as a trial with the rights and the environment that `record` would give
 * it. CUPTI is left to the injection, so the copy that is judged is the one that a recording would
 * use, and it is never called without a driver, which crashes some releases.
 */
#ifndef USERSPACE_DOCTOR_CUDA_PROBE_H
#define USERSPACE_DOCTOR_CUDA_PROBE_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include "userspace/record/caller.h"

enum cuda_probe_kind {
	CUDA_PROBE_INJECTION, /* loads the injection alone */
	CUDA_PROBE_DRIVER,    /* starts the driver alone */
	CUDA_PROBE_CUPTI,     /* starts the driver with the injection */
};

/* What the job found out before it ended. The rest is zero. */
struct cuda_facts {
	char injection[PATH_MAX];
	bool driver_loaded;
	int driver_version;
	int init_result;
	int devices;
	char cupti[PATH_MAX];
	uint32_t cupti_version;
};

struct cuda_probe {
	struct cuda_facts facts;
	bool joined;          /* the injection reached the collector */
	char diagnostic[512]; /* the collector's first warning or error, with its remedy */
	char complaint[512];  /* why the job failed */
};

/* Returns as trial_run() does. */
int cuda_probe_run(enum cuda_probe_kind kind, const struct caller *caller,
		   struct cuda_probe *probe);

#endif
