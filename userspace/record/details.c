#include "userspace/record/details.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "userspace/record/diagnose.h"

int details_open(struct details *details, size_t ring_size)
{
	return stack_worker_open(details->programs, ring_size, &details->worker);
}

static int explain_refusal(const struct details *details, const char *code, const char *what,
			   int refusal)
{
	char message[256];

	(void)snprintf(message, sizeof(message), "there are no %s, as perf events failed: %s; %s",
		       what, strerror(-refusal),
		       refusal == -EMFILE
			       ? "raise 'ulimit -n'"
			       : "run as root, or set kernel.perf_event_paranoid to 2 or less");
	return diagnose(details->sink, SEVERITY_WARNING, code, message);
}

/* Leaves `sample_hz` at 0 if there will be no samples. */
static int start_sampling(struct details *details)
{
	if (!details->sample_hz)
		return diagnose(details->sink, SEVERITY_INFO, "samples-off",
				"CPU samples were not taken, because of -F 0");

	const int refusal = perf_events_add_timers(&details->perf_events,
						   programs_fd(details->programs, "on_sample"),
						   details->sample_hz);

	if (!refusal)
		return 0;
	details->sample_hz = 0;
	return explain_refusal(details, "samples-unavailable", "CPU samples", refusal);
}

static int start_faults(struct details *details)
{
	const int refusal = perf_events_add_major_faults(
		&details->perf_events, programs_fd(details->programs, "on_major_fault"));

	return refusal ? explain_refusal(details, "faults-unavailable", "page faults", refusal) : 0;
}

static int start_all(struct details *details, int spool_fd)
{
	int error = details->sources & SOURCE_FAULTS ? start_faults(details) : 0;

	if (!error && (details->sources & SOURCE_SAMPLES))
		error = start_sampling(details);
	return error ? error : stack_worker_start(details->worker, spool_fd);
}

int details_start(struct details *details, int spool_fd)
{
	const int error =
		details->worker
			? start_all(details, spool_fd)
			: diagnose(
				  details->sink, SEVERITY_WARNING, "stacks-unavailable",
				  "there are no stacks, samples or file names; they need Linux 5.18 or later");
	const struct record_meta rate = { "sample_hz", NULL,
					  details->worker ? details->sample_hz : 0 };

	return error ? error
		     : record_put(details->sink, &(struct record){ RECORD_META, .meta = rate });
}

int details_move(struct details *details, int spool_fd)
{
	if (!details->programs)
		return 0;

	const int error = programs_forget_bystanders(details->programs);

	if (error || !details->worker)
		return error;
	programs_forget_seen(details->programs);
	return stack_worker_move(details->worker, spool_fd);
}

uint64_t details_written_until(const struct details *details)
{
	return details->worker ? stack_worker_written_until(details->worker) : UINT64_MAX;
}

int details_error(const struct details *details)
{
	return details->worker ? stack_worker_error(details->worker) : 0;
}

int details_finish(struct details *details)
{
	struct stack_worker *const worker = details->worker;
	struct blocked_call stuck_in;
	char message[sizeof(stuck_in) + 128];

	perf_events_close(&details->perf_events);
	details->worker = NULL;

	const int error = worker ? stack_worker_finish(worker, &stuck_in) : 0;

	if (error != -ETIMEDOUT) {
		stack_worker_close(worker);
		return error;
	}
	details->worker_left_behind = true;
	(void)snprintf(
		message, sizeof(message),
		"stacks are missing, as their naming hung in %s; check for a dead file server",
		stuck_in.text);
	return diagnose(details->sink, SEVERITY_WARNING, "unwinder-stuck", message);
}
