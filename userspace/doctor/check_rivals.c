/* Other profilers that want the same hooks or the same GPU. */
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/doctor/checks.h"
#include "userspace/doctor/first_line.h"
#include "userspace/record/gpu_environment.h"

#define SHARES_NO_PROCESS "a process that it has hold of cannot be traced; run the job outside it"
#define HOLDS_COUNTERS \
	"its profiling metrics can keep CUPTI from starting; if they do, run 'dcgmi profile --pause'"

static const struct rival {
	const char *comm;
	const char *tool;
	const char *consequence;
} rivals[] = {
	{ "nsys", "Nsight Systems", SHARES_NO_PROCESS },
	{ "ncu", "Nsight Compute", SHARES_NO_PROCESS },
	{ "cuda-gdb", "CUDA's debugger", SHARES_NO_PROCESS },
	{ "nv-hostengine", "DCGM", HOLDS_COUNTERS },
	{ "dcgm-exporter", "DCGM", HOLDS_COUNTERS },
};

static void check_variable(struct findings *findings, const char *name, const char *traced)
{
	const char *const tool = gpu_environment_other_tool(name);

	if (tool)
		findings_add(findings, VERDICT_WARNING,
			     "%s is not traced, as %s names another tool (%s); unset it", traced,
			     name, tool);
}

static const struct rival *rival_running_as(const char *pid)
{
	char path[PATH_MAX];
	char comm[32];

	/* A process may be gone by now, or hidden from this user. */
	if (!isdigit((unsigned char)*pid) ||
	    snprintf(path, sizeof(path), "/proc/%s/comm", pid) < 0 ||
	    first_line_read(path, comm, sizeof(comm)))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(rivals); i++)
		if (strcmp(comm, rivals[i].comm) == 0)
			return &rivals[i];
	return NULL;
}

static void check_processes(struct findings *findings)
{
	DIR *const processes = opendir("/proc");
	bool named[ARRAY_SIZE(rivals)] = { false };

	if (!processes) {
		findings_add(findings, VERDICT_WARNING,
			     "cannot list the processes: %s; mount /proc", strerror(errno));
		return;
	}
	for (const struct dirent *entry; (entry = readdir(processes));) {
		const struct rival *const rival = rival_running_as(entry->d_name);

		if (!rival || named[rival - rivals])
			continue;
		named[rival - rivals] = true;
		findings_add(findings, VERDICT_WARNING, "%s is running (%s, pid %s), and %s",
			     rival->tool, rival->comm, entry->d_name, rival->consequence);
	}
	(void)closedir(processes); /* it was only read */
}

void check_rivals(struct examination *examination)
{
	struct findings *const findings = &examination->findings;
	const unsigned int warnings = findings->counts[VERDICT_WARNING];

	check_variable(findings, GPU_CUDA_VARIABLE, "CUDA");
	check_variable(findings, GPU_NVTX_VARIABLE, "NVTX");
	check_processes(findings);
	if (findings->counts[VERDICT_WARNING] == warnings)
		findings_add(findings, VERDICT_OK, "no other GPU profiler is in sight");
}
