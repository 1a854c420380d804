/* The kernel, and what it lets this user do. */
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/doctor/checks.h"
#include "userspace/doctor/first_line.h"
#include "userspace/doctor/trial.h"
#include "userspace/record/capture.h"
#include "userspace/record/kernel_probe.h"

#define RELEASE_FILE "/proc/sys/kernel/osrelease"
#define RELEASE_MAX  128

/* A distribution may have backported what is needed, so only loading the programs can fail. */
void check_kernel(struct examination *examination)
{
	struct findings *const findings = &examination->findings;
	char release[RELEASE_MAX];
	const int error = first_line_read(RELEASE_FILE, release, sizeof(release));

	if (error)
		findings_add(findings, VERDICT_FAILED,
			     "cannot read " RELEASE_FILE ": %s; mount /proc", strerror(-error));
	else if (strverscmp(release, "5.15") < 0)
		findings_add(
			findings, VERDICT_WARNING,
			"Linux %s is older than 5.15, which gtrace is written for; boot 5.18 or later",
			release);
	else if (strverscmp(release, "5.18") < 0)
		findings_add(findings, VERDICT_WARNING,
			     "Linux %s gives no stacks, samples or file names; boot 5.18 or later",
			     release);
	else
		findings_add(findings, VERDICT_OK, "Linux %s", release);
}

void check_btf(struct examination *examination)
{
	(void)libbpf_set_print(NULL); /* returns the previous printer */

	struct btf *const btf = btf__parse_raw(KERNEL_BTF);

	examination->has_btf = btf;
	if (btf)
		findings_add(&examination->findings, VERDICT_OK, KERNEL_BTF);
	else
		findings_add(&examination->findings, VERDICT_FAILED, KERNEL_BTF_COMPLAINT,
			     strerror(errno));
	btf__free(btf);
}

static int discard(void *context, const struct record *record)
{
	(void)context, (void)record;
	return 0;
}

/* All that `record` does before it starts, with no task selected. */
static int load_and_attach(void *context, void *result)
{
	const struct record_sink sink = { .put = discard };
	const struct capture_options options = { 0 };
	struct capture *capture = NULL;
	int error = capture_open(&options, 0, &sink, &capture);

	(void)context, (void)result;
	if (!error)
		error = capture_arm(capture);
	capture_close(capture);
	return error;
}

/* Capabilities alone prove nothing: seccomp, lockdown and user namespaces all overrule them. */
void check_privileges(struct examination *examination)
{
	struct findings *const findings = &examination->findings;
	struct trial trial = { .attempt = load_and_attach };

	if (!examination->has_btf) {
		findings_add(findings, VERDICT_SKIPPED,
			     "the BPF programs cannot be tried without BTF");
		return;
	}

	const int error = trial_run(&trial);

	if (!error)
		findings_add(findings, VERDICT_OK, "the BPF programs load and attach");
	else if (error == -ECANCELED)
		findings_add(findings, VERDICT_FAILED, "%s", trial.complaint);
	else
		findings_add(
			findings, VERDICT_FAILED,
			"cannot try the BPF programs: %s; see what 'gtrace record -v true' says",
			trial.complaint);
}

/* A timer for every task on one CPU, as sampling needs. It is never started. */
static int open_timer(void)
{
	const struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.disabled = 1,
	};
	const int cpu = sched_getcpu();
	const long fd = syscall(SYS_perf_event_open, &attributes, -1, MAX(cpu, 0), -1,
				PERF_FLAG_FD_CLOEXEC);

	if (fd < 0)
		return -errno;
	(void)close((int)fd);
	return 0;
}

void check_perf_events(struct examination *examination)
{
	const int refusal = open_timer();
	char level[16];
	const bool known =
		!first_line_read("/proc/sys/kernel/perf_event_paranoid", level, sizeof(level));

	if (!refusal)
		findings_add(&examination->findings, VERDICT_OK,
			     "allowed, with perf_event_paranoid %s", known ? level : "unknown");
	else
		findings_add(
			&examination->findings, VERDICT_WARNING,
			"no CPU samples or page faults: %s, with perf_event_paranoid %s; %s",
			strerror(-refusal), known ? level : "unknown",
			/* Above 2, Debian's and Ubuntu's kernels take no notice of CAP_PERFMON. */
			strtol(level, NULL, 10) > 2
				? "run as root, or get CAP_PERFMON and set kernel.perf_event_paranoid to 2"
				: "run as root or with CAP_PERFMON, and let perf_event_open through seccomp");
}

void check_wsl(struct examination *examination)
{
	char release[RELEASE_MAX];

	if (first_line_read(RELEASE_FILE, release, sizeof(release)))
		findings_add(&examination->findings, VERDICT_SKIPPED, "the kernel is not known");
	else if (strcasestr(release, "microsoft"))
		findings_add(
			&examination->findings, VERDICT_WARNING,
			"this is WSL, where CUPTI before CUDA 12.6 Update 2 gives unreliable GPU times; "
			"use a later CUPTI and Windows driver, or record on Linux itself");
	else
		findings_add(&examination->findings, VERDICT_OK, "this is not WSL");
}
