/* The way from a CUDA job to a trace. Nothing here can fail: the kernel's side records without. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/doctor/checks.h"
#include "userspace/doctor/cuda_probe.h"

#define KERNEL_MODULE_FILE "/proc/driver/nvidia/version"
#define CUDA_NO_DEVICE     100
#define CUDA_12            12000

/* Releases are numbered as the driver does it: 13010 is CUDA 13.1. */
#define MAJOR(release) ((release) / 1000)
#define MINOR(release) ((release) % 1000 / 10)

void check_injection(struct examination *examination)
{
	struct findings *const findings = &examination->findings;
	struct cuda_probe probe;
	const int error = cuda_probe_run(CUDA_PROBE_INJECTION, &examination->caller, &probe);

	if (*probe.diagnostic) {
		findings_add(findings, VERDICT_WARNING, "%s", probe.diagnostic);
	} else if (error) {
		findings_add(findings, VERDICT_WARNING,
			     "CUDA and NVTX are not traced, as the injection does not load: %s; "
			     "install it again, on a file system that allows execution",
			     probe.complaint);
	} else {
		findings_add(findings, VERDICT_OK, "%s", probe.facts.injection);
		examination->has_injection = true;
	}
}

static const char *remedy_for_driver(int result)
{
	switch (result) {
	case 34:
		return "this libcuda is the toolkit's stub, so take its folder out of LD_LIBRARY_PATH";
	case 802:
		return "start nvidia-fabricmanager";
	case 803:
	case 804:
		return "this libcuda does not fit the kernel module, so reboot, or remove cuda-compat";
	default:
		return "see what nvidia-smi says";
	}
}

static void judge_driver(struct examination *examination, const struct cuda_facts *facts)
{
	struct findings *const findings = &examination->findings;
	const int version = facts->driver_version;

	if (facts->init_result == CUDA_NO_DEVICE) {
		findings_add(findings, VERDICT_SKIPPED, "the driver sees no GPU");
	} else if (facts->init_result) {
		findings_add(findings, VERDICT_WARNING, "CUDA does not start: error %d; %s",
			     facts->init_result, remedy_for_driver(facts->init_result));
	} else if (version < CUDA_12) {
		findings_add(
			findings, VERDICT_WARNING,
			"CUDA is not traced, as the driver is for CUDA %d.%d; install driver 525 or later",
			MAJOR(version), MINOR(version));
	} else {
		findings_add(findings, VERDICT_OK, "for CUDA %d.%d, with %d GPU%s", MAJOR(version),
			     MINOR(version), facts->devices, facts->devices == 1 ? "" : "s");
		examination->driver_version = version;
	}
}

void check_driver(struct examination *examination)
{
	struct findings *const findings = &examination->findings;
	struct cuda_probe probe;
	const int error = cuda_probe_run(CUDA_PROBE_DRIVER, &examination->caller, &probe);

	if (!error)
		judge_driver(examination, &probe.facts);
	else if (probe.facts.driver_loaded || error != -ECANCELED)
		findings_add(findings, VERDICT_WARNING,
			     "the driver does not work: %s; see what nvidia-smi and dmesg say",
			     probe.complaint);
	else if (access(KERNEL_MODULE_FILE, F_OK) == 0)
		findings_add(findings, VERDICT_WARNING,
			     "NVIDIA's kernel module is loaded, but not its library: %s; "
			     "install the driver's libraries, or start the container with its GPUs",
			     probe.complaint);
	else
		findings_add(findings, VERDICT_SKIPPED, "no NVIDIA driver (%s)", probe.complaint);
}

/* The CUDA release that a CUPTI came with, or 0. From 13.0 its version spells that out. */
static int release_of_cupti(uint32_t version)
{
	/* 12.1 gives 18, a lower number than 12.0 does. */
	static const int minors_of_12[] = { 1, 0, 2, 3, 4, 5, 6, 7, 8, 9, 9 };
	const uint32_t first_of_12 = 18;

	if (version >= 130000)
		return (int)(version / 10000 * 1000 + version / 100 % 100 * 10);
	if (version < first_of_12 || version - first_of_12 >= ARRAY_SIZE(minors_of_12))
		return 0;
	return CUDA_12 + 10 * minors_of_12[version - first_of_12];
}

static void judge_cupti(struct examination *examination, const struct cuda_probe *probe)
{
	struct findings *const findings = &examination->findings;
	const struct cuda_facts *const facts = &probe->facts;
	const int release = release_of_cupti(facts->cupti_version);
	char copy[PATH_MAX + 64];

	/* There is room for the longest. */
	if (release)
		(void)snprintf(copy, sizeof(copy), "%s (version %u, of CUDA %d.%d)", facts->cupti,
			       facts->cupti_version, MAJOR(release), MINOR(release));
	else
		(void)snprintf(copy, sizeof(copy), "%s", *facts->cupti ? facts->cupti : "CUPTI");

	if (MAJOR(release) > MAJOR(examination->driver_version))
		findings_add(
			findings, VERDICT_WARNING,
			"%s is too new for the driver; update the driver, or name a CUPTI %d in GTRACE_CUPTI",
			copy, MAJOR(examination->driver_version));
	else if (*probe->diagnostic && !*facts->cupti)
		findings_add(findings, VERDICT_WARNING,
			     "unless the job brings its own CUPTI, as PyTorch does, %s",
			     probe->diagnostic);
	else if (*probe->diagnostic)
		findings_add(findings, VERDICT_WARNING, "with %s, %s", copy, probe->diagnostic);
	else if (!probe->joined)
		findings_add(
			findings, VERDICT_WARNING,
			"CUDA is not traced, as the driver did not load the injection; "
			"use NVIDIA's own libcuda, and run gtrace without setuid or file capabilities");
	else
		findings_add(findings, VERDICT_OK, "%s starts with this driver", copy);
}

void check_cupti(struct examination *examination)
{
	struct cuda_probe probe;

	if (!examination->driver_version || !examination->has_injection)
		findings_add(&examination->findings, VERDICT_SKIPPED,
			     "it cannot be tried without %s",
			     examination->has_injection ? "a driver and a GPU" : "the injection");
	else if (cuda_probe_run(CUDA_PROBE_CUPTI, &examination->caller, &probe))
		findings_add(&examination->findings, VERDICT_WARNING,
			     "a job that starts CUPTI comes to harm: %s; "
			     "name another copy in GTRACE_CUPTI, or record with --no-cuda",
			     probe.complaint);
	else
		judge_cupti(examination, &probe);
}
