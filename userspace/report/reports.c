#include "userspace/report/report.h"

#include <string.h>

#include "correlate/macros.h"

extern const struct report report_cpu, report_offcpu, report_locks, report_files;
extern const struct report report_osrt, report_osrt_top;
extern const struct report report_syscalls, report_syscalls_top;
extern const struct report report_sched, report_sched_top;
extern const struct report report_gpus, report_memops, report_launches;
extern const struct report report_kernels, report_kernels_top;
extern const struct report report_cuda_api, report_cuda_api_top;
extern const struct report report_nvtx, report_nvtx_top;
extern const struct report report_stalls_top, report_ranks;

const struct report *const reports[] = {
	&report_cpu,      &report_offcpu,   &report_osrt, &report_syscalls, &report_sched,
	&report_locks,    &report_files,    &report_gpus, &report_kernels,  &report_memops,
	&report_cuda_api, &report_launches, &report_nvtx, &report_ranks,    NULL,
};

const struct report *const overview_reports[] = {
	&report_cpu,         &report_osrt_top,
	&report_sched_top,   &report_syscalls_top,
	&report_gpus,        &report_stalls_top,
	&report_kernels_top, &report_cuda_api_top,
	&report_nvtx_top,    NULL,
};

_Static_assert(ARRAY_SIZE(reports) <= REPORTS_MAX && ARRAY_SIZE(overview_reports) <= REPORTS_MAX,
	       "raise REPORTS_MAX");

const struct report *report_find(const char *name)
{
	for (const struct report *const *report = reports; *report; report++) {
		if (strcmp((*report)->name, name) == 0)
			return *report;
	}
	return NULL;
}
