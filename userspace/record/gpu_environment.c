#include "userspace/record/gpu_environment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "injection/protocol.h"
#include "userspace/record/clock.h"
#include "userspace/record/gpu_diagnostics.h"
#include "userspace/shell_quote.h"

static const struct variable {
	const char *name;
	enum gpu_problem if_taken;
} variables[] = {
	{ GPU_CUDA_VARIABLE, GPU_CUDA_INJECTION_TAKEN },
	{ GPU_NVTX_VARIABLE, GPU_NVTX_INJECTION_TAKEN },
};

/* Under sudo, open() has the job's rights, and access() would have root's. */
static bool is_readable(const char *path)
{
	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd >= 0 && close(fd) == 0;
}

static bool find_library(char library[PATH_MAX])
{
	static const char *const places[] = { ".", "../lib/gtrace" };
	char directory[PATH_MAX];

	if (!realpath("/proc/self/exe", directory))
		return false;
	*strrchr(directory, '/') = '\0';

	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		char path[PATH_MAX];
		const int length = snprintf(path, sizeof(path), "%s/%s/" GPU_LIBRARY_NAME,
					    directory, places[i]);

		if (length > 0 && length < PATH_MAX && realpath(path, library) &&
		    is_readable(library))
			return true;
	}
	return false;
}

/* Another copy of our own library, as under a second gtrace, is simply replaced. */
const char *gpu_environment_other_tool(const char *variable)
{
	const char *const value = getenv(variable);

	return value && *value && strcmp(basename(value), GPU_LIBRARY_NAME) != 0 ? value : NULL;
}

int gpu_environment_prepare(struct gpu_environment *environment, const struct record_sink *sink)
{
	int err = 0;

	if (!find_library(environment->library)) {
		environment->library[0] = '\0';
		return gpu_diagnostics_put(
			sink, (struct gpu_diagnostic){ .problem = GPU_INJECTION_MISSING });
	}
	for (size_t i = 0; !err && i < ARRAY_SIZE(variables); i++) {
		const struct gpu_diagnostic clash = {
			.problem = variables[i].if_taken,
			.detail = gpu_environment_other_tool(variables[i].name),
			.start = clock_now(),
		};

		if (clash.detail)
			err = gpu_diagnostics_put(sink, clash);
	}
	return err;
}

int gpu_environment_export(const struct gpu_environment *environment)
{
	if (!environment->library[0])
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		if (!gpu_environment_other_tool(variables[i].name) &&
		    setenv(variables[i].name, environment->library, 1))
			return -errno;
	return 0;
}

/* Each ends in a semicolon, so that they also work if the shell joins the lines. */
static void print_export(const char *name, const char *value)
{
	printf("export %s=", name);
	shell_quote(stdout, value);
	printf(";\n");
}

void gpu_environment_print(const struct gpu_environment *environment)
{
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
		if (!gpu_environment_other_tool(variables[i].name))
			print_export(variables[i].name, environment->library);
	print_export(PROTOCOL_VARIABLE, PROTOCOL_DORMANT);
}
