#include "userspace/report/report.h"

#include <string.h>

#include "correlate/macros.h"

extern const struct report report_syscalls, report_syscall_costs;
extern const struct report report_sched, report_process_costs;
extern const struct report report_kernels;
extern const struct report report_cuda_api;
extern const struct report report_nvtx;

const struct report *const reports[] = {
	&report_syscalls, &report_sched, &report_kernels, &report_cuda_api, &report_nvtx, NULL,
};

const struct report *const overview_reports[] = {
	&report_process_costs, &report_syscall_costs, &report_kernels,
	&report_cuda_api,      &report_nvtx,          NULL,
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
