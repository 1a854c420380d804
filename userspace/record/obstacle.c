#include "userspace/record/obstacle.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/record/diagnose.h"
#include "userspace/record/kernel_probe.h"

static const struct obstacle no_btf = {
	"the kernel's BTF is not in " KERNEL_BTF,
	"mount /sys, or boot a kernel built with CONFIG_DEBUG_INFO_BTF",
};

#define GRANT(what) "use 'record --sudo', or grant gtrace just " what

static const struct obstacle lacks_both = { "gtrace lacked CAP_BPF and CAP_PERFMON",
					    GRANT("those capabilities") };
static const struct obstacle lacks_bpf = { "gtrace lacked CAP_BPF", GRANT("that capability") };
static const struct obstacle lacks_perfmon = { "gtrace lacked CAP_PERFMON",
					       GRANT("that capability") };

static const struct obstacle overruled = {
	"the kernel answered BPF with 'Operation not permitted'",
	"in a container, ask for the host's CAP_BPF and CAP_PERFMON, and let bpf() through seccomp",
};

const struct obstacle obstacle_programs_refused = {
	"the kernel refused the BPF programs",
	"'gtrace doctor' says why",
};

static const struct obstacle *missing_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	/* In doubt, let the kernel refuse. */
	if (syscall(SYS_capget, &header, sets))
		return NULL;

	const __u64 effective = (__u64)sets[1].effective << 32 | sets[0].effective;
	const bool has_bpf = effective >> CAP_BPF & 1;
	const bool has_perfmon = effective >> CAP_PERFMON & 1;

	if ((has_bpf && has_perfmon) || effective >> CAP_SYS_ADMIN & 1)
		return NULL;
	if (has_bpf)
		return &lacks_perfmon;
	return has_perfmon ? &lacks_bpf : &lacks_both;
}

/* Capabilities count for nothing in a user namespace, or against a seccomp filter. */
static bool is_overruled(void)
{
	static const struct bpf_insn return_zero[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	const int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "Dual MIT/GPL",
				     return_zero, ARRAY_SIZE(return_zero), NULL);

	if (fd >= 0)
		(void)close(fd);
	return fd == -EPERM;
}

const struct obstacle *obstacle_find(void)
{
	/* First, because no privilege would make up for it. */
	if (access(KERNEL_BTF, F_OK))
		return &no_btf;

	const struct obstacle *const missing = missing_capabilities();

	if (missing)
		return missing;
	return is_overruled() ? &overruled : NULL;
}

int obstacle_report(const struct obstacle *obstacle, bool matters, const struct record_sink *sink)
{
	/* Each report looks for the reason why it is empty under its own code. */
	static const char *const absent[] = { "states-unavailable", "syscalls-unavailable",
					      "samples-unavailable", "stacks-unavailable" };
	char message[512];

	/* The correlator must know either way that the tasks are only those seen in /proc. */
	if (!matters) {
		(void)snprintf(message, sizeof(message),
			       "processes and threads were read from /proc, as %s",
			       obstacle->cause);
		return diagnose(sink, SEVERITY_INFO, "kernel-unavailable", message);
	}
	(void)snprintf(
		message, sizeof(message),
		"only CUDA and NVTX are recorded, with no thread states, syscalls, samples or stacks, as %s; %s",
		obstacle->cause, obstacle->remedy);
	message_warning("%s", message);

	int error = diagnose(sink, SEVERITY_WARNING, "kernel-unavailable", message);

	for (size_t i = 0; !error && i < ARRAY_SIZE(absent); i++)
		error = diagnose(sink, SEVERITY_INFO, absent[i], obstacle->cause);
	return error;
}
