/* The checks of `gtrace doctor`. Each adds at least one finding, and has a row in checks.c. */
#ifndef USERSPACE_DOCTOR_CHECKS_H
#define USERSPACE_DOCTOR_CHECKS_H

#include <stdbool.h>

#include "userspace/doctor/findings.h"
#include "userspace/record/caller.h"

struct examination {
	struct findings findings;
	struct caller caller;
	/* What earlier checks learn for later ones. */
	bool has_btf;
	bool has_injection;
	int driver_version; /* 13010 for CUDA 13.1; 0 unless the driver works */
};

/* Prints every finding, and a conclusion. Returns whether gtrace can record. */
bool checks_run(const struct caller *caller);

void check_kernel(struct examination *examination);
void check_btf(struct examination *examination);
void check_privileges(struct examination *examination);
void check_perf_events(struct examination *examination);
void check_wsl(struct examination *examination);

void check_injection(struct examination *examination);
void check_driver(struct examination *examination);
void check_cupti(struct examination *examination);

void check_rivals(struct examination *examination);

#endif
