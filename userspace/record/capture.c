#include "userspace/record/capture.h"

#include <errno.h>
#include <stdlib.h>

#include "userspace/message.h"
#include "userspace/record/census.h"
#include "userspace/record/details.h"
#include "userspace/record/hooks.h"
#include "userspace/record/obstacle.h"
#include "userspace/record/sources.h"

struct capture {
	const struct record_sink *sink;
	struct hooks *hooks;

	/* Without the kernel there are these instead. */
	struct census *census;
	const struct obstacle *obstacle;
	struct details no_details;
	bool only_attaches;
	bool wants_kernel;
	uint64_t sealed_at;
};

static int refuse(const struct obstacle *obstacle, const char *besides)
{
	message_error("cannot record the kernel's events, as %s%s; %s", obstacle->cause, besides,
		      obstacle->remedy);
	return -EPERM;
}

static int open_what_works(struct capture *capture, const struct capture_options *options,
			   size_t target_count)
{
	capture->obstacle = obstacle_find();
	if (capture->obstacle && !options->can_do_without)
		return refuse(capture->obstacle, "");
	if (!capture->obstacle) {
		bool refused = false;
		const int error =
			hooks_open(options, target_count, capture->sink, &capture->hooks, &refused);

		if (!refused || !options->can_do_without)
			return error;
		capture->obstacle = &obstacle_programs_refused;
	}
	capture->only_attaches = options->only_attaches;
	capture->wants_kernel = SOURCES_ALL & ~SOURCE_CUDA & ~options->left_out;
	capture->census = census_new(capture->sink);
	if (!capture->census)
		message_error("out of memory");
	return capture->census ? 0 : -ENOMEM;
}

int capture_open(const struct capture_options *options, size_t target_count,
		 const struct record_sink *sink, struct capture **capture)
{
	struct capture *const opened = calloc(1, sizeof(*opened));

	if (!opened) {
		message_error("out of memory");
		return -ENOMEM;
	}
	opened->sink = sink;

	const int error = open_what_works(opened, options, target_count);

	if (error)
		capture_close(opened);
	else
		*capture = opened;
	return error;
}

void capture_close(struct capture *capture)
{
	if (!capture)
		return;
	hooks_close(capture->hooks);
	census_free(capture->census);
	free(capture);
}

bool capture_has_kernel(const struct capture *capture)
{
	return capture->hooks;
}

void capture_share_spool(struct capture *capture, struct spool_writer *writer)
{
	if (capture->hooks)
		hooks_share_spool(capture->hooks, writer);
}

int capture_add_target(struct capture *capture, pid_t pid)
{
	return capture->hooks ? hooks_add_target(capture->hooks, pid)
			      : census_select(capture->census, pid);
}

int capture_watch_job(struct capture *capture, pid_t pid)
{
	return capture->hooks ? hooks_watch_job(capture->hooks, pid) : 0;
}

/* The job may be over before the first poll, which returns any error of this look. */
void capture_note_launch(struct capture *capture)
{
	if (capture->census)
		(void)census_look(capture->census);
}

void capture_note_exit(struct capture *capture, pid_t pid, int status)
{
	if (capture->census)
		census_note_exit(capture->census, pid, status);
}

uint64_t capture_job_signalled_at(const struct capture *capture, int signal)
{
	return hooks_job_signalled_at(capture->hooks, signal);
}

int capture_arm(struct capture *capture)
{
	if (capture->hooks)
		return hooks_arm(capture->hooks);
	if (capture->only_attaches && !census_has_injection(capture->census))
		return refuse(
			capture->obstacle,
			", nor CUDA, as no target of this user's was started after 'gtrace env'");
	return 0;
}

bool capture_traces(const struct capture *capture, pid_t pid)
{
	return capture->hooks ? hooks_traces(capture->hooks, pid)
			      : census_has(capture->census, pid);
}

static int send_start(const struct capture *capture, uint64_t origin, uint64_t now)
{
	const struct record_start start = { origin, clock_wall() - (now - origin) };
	const struct record_diagnostic gap = {
		.severity = SEVERITY_INFO,
		.code = "os-head-missing",
		.message = "the kernel's events begin a moment after the capture range does",
		.start = origin,
		.end = now,
	};
	const int error =
		record_put(capture->sink, &(struct record){ RECORD_START, .start = start });

	if (error || origin == now)
		return error;
	return record_put(capture->sink, &(struct record){ RECORD_DIAGNOSTIC, .diagnostic = gap });
}

int capture_start(struct capture *capture, uint64_t origin, uint64_t *start_time)
{
	const uint64_t now = clock_now();
	const int error = send_start(capture, origin ? origin : now, now);

	*start_time = capture->sealed_at = now;
	if (error)
		return error;
	if (capture->hooks)
		return hooks_start(capture->hooks, now);
	census_start(capture->census);
	return obstacle_report(capture->obstacle, capture->wants_kernel, capture->sink);
}

int capture_start_details(struct capture *capture, int spool_fd)
{
	return capture->hooks ? details_start(hooks_details(capture->hooks), spool_fd) : 0;
}

struct details *capture_details(struct capture *capture)
{
	return capture->hooks ? hooks_details(capture->hooks) : &capture->no_details;
}

int capture_fd(const struct capture *capture)
{
	return capture->hooks ? hooks_fd(capture->hooks) : -1;
}

bool capture_is_behind(const struct capture *capture)
{
	return capture->hooks && hooks_is_behind(capture->hooks);
}

/* Nothing is counted, so any time will do for a seal. */
static int poll_census(struct capture *capture, uint64_t now)
{
	int error = census_poll(capture->census);

	if (error || now - capture->sealed_at < EPOCH_NS)
		return error;
	capture->sealed_at = now;
	error = record_put(capture->sink, &(struct record){ RECORD_SEAL, .seal = { now } });
	return error ? error
		     : record_put(capture->sink,
				  &(struct record){ RECORD_WATERMARK, .watermark = { now } });
}

int capture_poll(struct capture *capture)
{
	return capture->hooks ? hooks_poll(capture->hooks) : poll_census(capture, clock_now());
}

int capture_stop(struct capture *capture, uint64_t *stop_time)
{
	if (capture->hooks)
		return hooks_stop(capture->hooks, stop_time);

	const int error = census_finish(capture->census);

	*stop_time = clock_now();
	return error;
}
