#include "userspace/doctor/checks.h"

#include <stddef.h>

#include "correlate/macros.h"

static const struct {
	const char *name;
	void (*run)(struct examination *examination);
} checks[] = {
	{ "kernel", check_kernel },
	{ "btf", check_btf },
	{ "privileges", check_privileges }, /* after btf */
	{ "perf-events", check_perf_events },
	{ "injection", check_injection },
	{ "driver", check_driver },
	{ "cupti", check_cupti }, /* after injection and driver */
	{ "wsl", check_wsl },
	{ "rivals", check_rivals },
};

bool checks_run(const struct caller *caller)
{
	struct examination examination = { .caller = *caller };

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		examination.findings.check = checks[i].name;
		checks[i].run(&examination);
	}
	findings_conclude(&examination.findings);
	return !examination.findings.counts[VERDICT_FAILED];
}
