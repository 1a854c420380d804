#include "userspace/record/gpu_diagnostics.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/message.h"

#define DETAIL_MAX 255

static const struct wording {
	enum severity severity;
	const char *code;
	const char *cause;
	const char *remedy;
} wordings[] = {
	[GPU_INJECTION_MISSING] = { SEVERITY_WARNING, "injection-missing",
				    "CUDA and NVTX are not traced: libgtrace-inject.so was not found",
				    "put it beside gtrace, or in ../lib/gtrace" },
	[GPU_CUDA_INJECTION_TAKEN] = { SEVERITY_WARNING, "injection-taken",
				       "CUDA is not traced: CUDA_INJECTION64_PATH names another tool",
				       "unset it" },
	[GPU_NVTX_INJECTION_TAKEN] = { SEVERITY_WARNING, "injection-taken",
				       "NVTX is not traced: NVTX_INJECTION64_PATH names another tool",
				       "unset it" },
	[GPU_RENDEZVOUS_FAILED] = { SEVERITY_WARNING, "injection-no-socket",
				    "CUDA and NVTX are not traced: gtrace could not listen for the job",
				    "run fewer recorders at once, and allow Unix sockets" },
	[GPU_CLIENT_FAILED] = { SEVERITY_ERROR, "injection-failed",
				"a process's CUDA and NVTX are not traced: it could not share memory with gtrace",
				"raise the limits on open files, file size and address space" },
	[GPU_PROTOCOL_MISMATCH] = { SEVERITY_ERROR, "injection-mismatch",
				    "a process's CUDA and NVTX are not traced: its injection is of another release",
				    "install gtrace and libgtrace-inject.so together" },
	[GPU_RING_CORRUPT] = { SEVERITY_ERROR, "injection-corrupt",
			       "a process's CUDA and NVTX trace ends early: its shared memory was overwritten",
			       "look for a stray write in the job" },
	[GPU_CUPTI_MISSING] = { SEVERITY_ERROR, "cupti-missing",
				"CUDA is not traced: no usable libcupti was found",
				"install CUPTI 12 or 13, or name the library in GTRACE_CUPTI" },
	[GPU_CUPTI_FAILED] = { SEVERITY_ERROR, "cupti-failed",
			       "CUDA is not traced: CUPTI failed to start",
			       "use a CUPTI that knows this GPU and is no newer than the driver" },
	[GPU_CUPTI_TAKEN] = { SEVERITY_ERROR, "cupti-taken",
			      "CUDA is not traced: another profiler holds CUPTI",
			      "turn that profiler off" },
	[GPU_CUPTI_PARTIAL] = { SEVERITY_WARNING, "cupti-partial",
				"CUPTI does not deliver some CUDA activity",
				"use the CUPTI that came with this driver's CUDA release" },
	[GPU_CUPTI_STOPPED] = { SEVERITY_ERROR, "cupti-stopped",
				"a process's CUDA trace ends early: CUPTI could not go on",
				"remove that cause and record again" },
	[GPU_CUPTI_UNTESTED] = { SEVERITY_WARNING, "cupti-untested",
				 "this CUPTI is newer than any whose records gtrace knows",
				 "check that kernel names and times look right, or update gtrace" },
	[GPU_CUPTI_INHERITED] = { SEVERITY_WARNING, "cupti-inherited",
				  "a process's CUDA is not traced: it was forked after its parent started CUDA",
				  "fork before the first CUDA call, or spawn the worker" },
	[GPU_CUPTI_DISPLACED] = { SEVERITY_ERROR, "cupti-displaced",
				  "a process's CUDA trace ends early: another profiler, such as torch.profiler, took CUPTI over",
				  "turn that profiler off" },
	[GPU_CUPTI_WSL] = { SEVERITY_WARNING, "cupti-wsl",
			    "this is WSL2, where CUPTI may give GPU work wrong times or none",
			    "use CUPTI 12.6 Update 2 or later and a current Windows driver" },
	[GPU_CUPTI_WOKEN] = { SEVERITY_INFO, "gpu-head-missing",
			      "a dormant process took a moment to wake, and its GPU work before that is missing",
			      "start it with 'gtrace record' to see everything" },
	[GPU_CUPTI_HUNG] = { SEVERITY_WARNING, "cupti-timeout",
			     "an exiting process waited in vain for a call to CUPTI to return",
			     "look for a hung kernel or driver" },
	[GPU_FLUSH_LATE] = { SEVERITY_WARNING, "cupti-timeout",
			     "gtrace waited in vain for a running process to flush CUPTI",
			     "see whether the process is stopped, or its driver hung" },
	[GPU_WRITER_STUCK] = { SEVERITY_WARNING, "nvtx-timeout",
			       "threads waited in vain for one that was held up inside an NVTX call, and dropped their events",
			       "mark ranges in at most 64 threads at once" },
	[GPU_CUPTI_TORN] = { SEVERITY_WARNING, "cupti-torn",
			     "CUPTI's buffers ended in a record that was cut off or unreadable, which was left out",
			     "use the CUPTI that came with this driver's CUDA release" },
	[GPU_CUPTI_LOST] = { SEVERITY_WARNING, "cupti-lost",
			     "CUPTI dropped CUDA records for lack of a buffer",
			     "leave the job more memory" },
	[GPU_CUDA_LOST] = { SEVERITY_WARNING, "cuda-lost",
			    "CUDA records came faster than gtrace read them",
			    "leave gtrace a free CPU" },
	[GPU_NVTX_LOST] = { SEVERITY_WARNING, "nvtx-lost",
			    "NVTX events came faster than gtrace could keep them",
			    "leave gtrace a free CPU, or mark fewer ranges" },
};

int gpu_diagnostics_put(const struct record_sink *sink, struct gpu_diagnostic diagnostic)
{
	const struct wording *const wording = &wordings[diagnostic.problem];
	char message[DETAIL_MAX + 256];
	const struct record record = {
		.kind = RECORD_DIAGNOSTIC,
		.diagnostic = {
			.severity = wording->severity,
			.code = wording->code,
			.message = message,
			.client = diagnostic.client,
			.start = diagnostic.start,
			.end = diagnostic.end,
			.count = diagnostic.count,
		},
	};
	int length;

	if (diagnostic.detail && *diagnostic.detail)
		length = snprintf(message, sizeof(message), "%s (%.*s); %s", wording->cause,
				  DETAIL_MAX, diagnostic.detail, wording->remedy);
	else
		length = snprintf(message, sizeof(message), "%s; %s", wording->cause,
				  wording->remedy);
	if (length < 0)
		return -errno;

	/* A message is one line. */
	for (char *next = message; *next; next++)
		if ((unsigned char)*next < ' ')
			*next = ' ';
	return record_put(sink, &record);
}

static int print(void *context, const struct record *record)
{
	struct gpu_diagnostics_printer *const printer = context;

	for (size_t i = 0; record->kind == RECORD_DIAGNOSTIC && i < ARRAY_SIZE(wordings); i++) {
		const char *const cause = wordings[i].cause;

		if (wordings[i].severity == SEVERITY_INFO || printer->printed >> i & 1 ||
		    strncmp(record->diagnostic.message, cause, strlen(cause)) != 0)
			continue;
		printer->printed |= 1ULL << i;
		message_warning("%s", record->diagnostic.message);
	}
	return 0;
}

struct record_sink gpu_diagnostics_printer_sink(struct gpu_diagnostics_printer *printer)
{
	return (struct record_sink){ print, printer };
}
