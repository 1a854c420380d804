/* The variables that make the CUDA driver and NVTX load the injection into a job. */
#ifndef USERSPACE_RECORD_GPU_ENVIRONMENT_H
#define USERSPACE_RECORD_GPU_ENVIRONMENT_H

#include <limits.h>

#include "correlate/records.h"

#define GPU_LIBRARY_NAME  "libgtrace-inject.so"
#define GPU_CUDA_VARIABLE "CUDA_INJECTION64_PATH"
#define GPU_NVTX_VARIABLE "NVTX_INJECTION64_PATH"

struct gpu_environment {
	char library[PATH_MAX]; /* "" if it was not found */
};

/* Finds the library, and reports what stands in its way. Fails only if the sink does. */
int gpu_environment_prepare(struct gpu_environment *environment, const struct record_sink *sink);

/* Sets the variables, except one that names another tool. */
int gpu_environment_export(const struct gpu_environment *environment);

/* The same as shell commands on stdout, for jobs that lie dormant until any recorder wakes them. */
void gpu_environment_print(const struct gpu_environment *environment);

/* The value of one of the two variables if it names another tool's library, or NULL. */
const char *gpu_environment_other_tool(const char *variable);

#endif
