#include "userspace/record/recorder.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/record/clock.h"
#include "userspace/record/gpu_trigger.h"
#include "userspace/record/preamble.h"
#include "userspace/record/targets.h"
#include "userspace/watchdog.h"

#define POLL_NS (100 * NS_PER_MS)
/* After Ctrl-C, the job's clean-up is recorded for this long. */
#define CLEAN_UP_NS (5 * NS_PER_S)
#define NEVER       UINT64_MAX

struct recorder {
	const struct record_options *options;
	struct inheritance inheritance;
	int signal_fd;
	struct caller caller;
	struct targets targets;
	struct spooler spooler;
	struct capture *capture;
	struct gpu_collector *gpu; /* NULL without the injection */
	struct job job;
	struct progress progress;

	bool started;
	uint64_t deadline; /* of the delay, then of the recording */
	unsigned int interrupts;
};

static int cannot_record(const struct recorder *recorder, int error)
{
	if (error)
		message_error(
			"cannot record to %s: %s; free some space, or use -o to go elsewhere%s",
			recorder->spooler.destination.spool.path, strerror(-error),
			recorder->job.running ? " (the job runs on)" : "");
	return error;
}

static int open_spool(struct recorder *recorder)
{
	const struct record_options *const options = recorder->options;
	const struct spooler_setup setup = {
		.output = options->output,
		.options = &options->spooler,
		.caller = &recorder->caller,
		.capture = recorder->capture,
		.capture_options = &options->capture,
	};

	return spooler_open(&recorder->spooler, &setup);
}

static bool wakes_job(void *context, pid_t pid)
{
	const struct recorder *const recorder = context;

	return recorder->options->capture.all_tasks || capture_traces(recorder->capture, pid);
}

/* Then a command only times the recording. */
static bool attaches(const struct record_options *options)
{
	return options->pid_count || options->cgroup;
}

static int open_gpu(struct recorder *recorder)
{
	const struct record_options *const options = recorder->options;
	struct gpu_options gpu = options->gpu;

	gpu.launches_nothing = !options->command || attaches(options);
	if (options->capture.all_tasks || attaches(options)) {
		gpu.wakes = wakes_job;
		gpu.context = recorder;
	}
	return gpu_collector_open(&recorder->spooler.sink, &gpu, recorder->caller.uid,
				  &recorder->gpu);
}

static int open_sources(struct recorder *recorder)
{
	const struct record_options *const options = recorder->options;
	int error = 0;

	for (size_t i = 0; !error && i < options->pid_count; i++)
		error = capture_add_target(recorder->capture, options->pids[i]);
	if (!error && !options->no_cuda)
		error = open_gpu(recorder);
	if (error)
		message_error("cannot set up the recording: %s", strerror(-error));
	return error;
}

/* The spool comes late, so that a mistake or a lack of privilege leaves no file behind. */
static int prepare(struct recorder *recorder)
{
	const struct record_options *const options = recorder->options;
	struct capture_options capture = options->capture;
	int error;

	recorder->signal_fd = inheritance_take_over(&recorder->inheritance);
	if (recorder->signal_fd < 0) {
		message_error("cannot handle signals: %s", strerror(-recorder->signal_fd));
		return recorder->signal_fd;
	}
	error = watchdog_start(EXIT_RECORDER_FAILED);
	if (!error)
		error = caller_assume_file_access(&recorder->caller);
	if (!error)
		error = targets_open(&recorder->targets, options->pids, options->pid_count);
	if (!error && options->cgroup)
		error = targets_open_cgroup(&recorder->targets, options->cgroup);
	capture.cgroup_fd = recorder->targets.cgroup_fd;
	if (!error)
		error = capture_open(&capture, options->pid_count, &recorder->spooler.sink,
				     &recorder->capture);
	if (!error)
		error = open_spool(recorder);
	return error ? error : open_sources(recorder);
}

static bool launch(struct recorder *recorder)
{
	const struct record_options *const options = recorder->options;
	const struct job_setup setup = {
		.command = options->command,
		.is_target = !attaches(options) && !options->capture.all_tasks,
		.caller = &recorder->caller,
		.inheritance = &recorder->inheritance,
		.gpu = attaches(options) ? NULL : recorder->gpu,
		.front_link = options->front_link,
	};

	return !options->command || job_launch(&recorder->job, &setup, recorder->capture);
}

static int start(struct recorder *recorder)
{
	const struct record_options *const options = recorder->options;
	uint64_t time;
	int error =
		capture_start(recorder->capture,
			      gpu_trigger_started_at(gpu_collector_trigger(recorder->gpu)), &time);

	if (!error)
		error = preamble_write(&recorder->spooler.sink, options);
	if (!error && recorder->gpu)
		error = gpu_collector_begin(recorder->gpu);
	if (!error)
		error = spooler_flush(&recorder->spooler);
	if (!error)
		error = capture_start_details(recorder->capture, spooler_fd(&recorder->spooler));
	if (error)
		return cannot_record(recorder, error);
	recorder->started = true;
	recorder->deadline = options->duration ? time + options->duration : NEVER;
	if (recorder->spooler.flight)
		message_info("keeping the last %g s; 'kill -USR2 %d' writes them to a trace",
			     (double)options->spooler.flight.length / NS_PER_S, getpid());
	if (!options->command && !options->duration && !options->gpu.has_range)
		message_info("recording; press Ctrl-C to stop");
	return 0;
}

static void handle_signals(struct recorder *recorder)
{
	for (int signal; (signal = inheritance_next_signal(recorder->signal_fd));) {
		if (signal == SIGTERM || signal == SIGHUP)
			job_share_signal(&recorder->job, signal);
		if (signal == SIGUSR2 && recorder->spooler.flight && recorder->started)
			flight_request_dump(recorder->spooler.flight);
		else if (signal == SIGUSR2 && recorder->spooler.flight)
			message_warning("nothing to dump: the recording has not begun");
		if (signal == SIGCHLD || signal == SIGUSR2)
			continue;

		const bool lingers = recorder->started && recorder->job.running;
		const uint64_t grace = lingers && !recorder->interrupts ? CLEAN_UP_NS : 0;

		recorder->interrupts++;
		recorder->deadline = MIN(recorder->deadline, clock_now() + grace);
	}
	job_tend(&recorder->job);
}

/* 0 if it is not time to stop. */
static enum stop_reason reason_to_stop(const struct recorder *recorder)
{
	const struct gpu_trigger *const trigger = gpu_collector_trigger(recorder->gpu);
	enum stop_reason reason = 0;

	if (recorder->spooler.limit_reached)
		return recorder->spooler.limit_reached;
	if (gpu_trigger_has_ended(trigger))
		reason = STOP_RANGE_ENDED;
	else if (recorder->job.pid && !recorder->job.running)
		reason = STOP_JOB_EXITED;
	else if (targets_have_exited(&recorder->targets))
		reason = STOP_TARGETS_EXITED;
	else if (clock_now() >= recorder->deadline)
		reason = STOP_DURATION;
	return reason && recorder->interrupts ? STOP_SIGNAL : reason;
}

static void wait_for_work(const struct recorder *recorder)
{
	const uint64_t now = clock_now();
	const uint64_t left = recorder->deadline - MIN(now, recorder->deadline);
	const uint64_t timeout = capture_is_behind(recorder->capture) ? 0 : MIN(left, POLL_NS);
	struct pollfd fds[] = {
		{ .fd = recorder->signal_fd, .events = POLLIN },
		{ .fd = capture_fd(recorder->capture), .events = POLLIN },
		{ .fd = recorder->gpu ? gpu_collector_fd(recorder->gpu) : -1, .events = POLLIN },
	};

	/* Whatever ends the wait, every source is polled next. */
	(void)ppoll(fds, ARRAY_SIZE(fds), &(struct timespec){ .tv_nsec = (long)timeout }, NULL);
}

static int poll_sources(struct recorder *recorder)
{
	int error = recorder->started ? capture_poll(recorder->capture) : 0;

	if (!error && recorder->gpu)
		error = gpu_collector_poll(recorder->gpu);
	return error || !recorder->started ? error : spooler_poll(&recorder->spooler);
}

static enum stop_reason run_until_stopped(struct recorder *recorder)
{
	for (;;) {
		wait_for_work(recorder);
		handle_signals(recorder);

		const enum stop_reason reason = reason_to_stop(recorder);

		if (reason)
			return reason;
		if (cannot_record(recorder, poll_sources(recorder)))
			return STOP_ERROR;
		if (!recorder->started &&
		    gpu_trigger_started_at(gpu_collector_trigger(recorder->gpu)))
			return STOP_DURATION;
	}
}

/* These two return why the wait for the start ended, or STOP_ERROR. */
static enum stop_reason start_after_delay(struct recorder *recorder)
{
	recorder->deadline = clock_now() + recorder->options->delay;

	const enum stop_reason reason = run_until_stopped(recorder);

	if (reason != STOP_DURATION)
		message_warning("the run ended during the delay, so there is no trace; lower -D");
	else if (capture_arm(recorder->capture) || start(recorder))
		return STOP_ERROR;
	return reason;
}

static enum stop_reason start_with_range(struct recorder *recorder)
{
	if (!recorder->options->command)
		message_info("waiting for the capture range; press Ctrl-C to give up");
	recorder->deadline = NEVER;

	const enum stop_reason reason = run_until_stopped(recorder);

	/* The range may have come and gone in the job's last moments. */
	if (reason == STOP_ERROR || cannot_record(recorder, gpu_collector_poll(recorder->gpu)))
		return STOP_ERROR;
	if (reason == STOP_SIGNAL || !gpu_trigger_started_at(gpu_collector_trigger(recorder->gpu)))
		gpu_collector_abandon(recorder->gpu);
	else if (start(recorder))
		return STOP_ERROR;
	return reason;
}

/* Runs the job and the recording. False if gtrace failed. */
static bool record(struct recorder *recorder)
{
	const uint64_t delay = recorder->options->delay;
	const bool has_range = recorder->options->gpu.has_range;
	enum stop_reason reason = STOP_DURATION;

	if (!delay && (capture_arm(recorder->capture) || (!has_range && start(recorder))))
		return false;
	if (!launch(recorder)) {
		uint64_t time;

		/* The spool is about to be discarded. */
		(void)capture_stop(recorder->capture, &time);
		recorder->started = false;
		return true;
	}
	if (delay)
		reason = start_after_delay(recorder);
	else if (has_range)
		reason = start_with_range(recorder);
	if (recorder->started)
		reason = run_until_stopped(recorder);

	struct record_stop stop = { .reason = reason };
	int error = capture_stop(recorder->capture, &stop.time);

	if (!recorder->started)
		return reason != STOP_ERROR;
	if (!error && recorder->gpu)
		error = gpu_collector_finish(recorder->gpu);
	if (!error)
		error = spooler_stop(&recorder->spooler, stop);
	return reason != STOP_ERROR && !cannot_record(recorder, error);
}

/* A stray second Ctrl-C should not cost the conversion, but the user must have a way out. */
static bool may_keep_converting(void *context)
{
	struct recorder *const recorder = context;
	const unsigned int before = recorder->interrupts;

	handle_signals(recorder);
	if (recorder->interrupts == 1 && !before) {
		progress_erase(&recorder->progress);
		message_info("still writing the trace; interrupt again to leave that for later");
	}
	return recorder->interrupts < 2;
}

static bool publish(struct recorder *recorder)
{
	recorder->interrupts = 0;
	recorder->progress =
		(struct progress){ .may_continue = may_keep_converting, .context = recorder };
	return spooler_publish(&recorder->spooler, &recorder->progress);
}

static void wait_for_job(struct recorder *recorder)
{
	struct pollfd signals = { .fd = recorder->signal_fd, .events = POLLIN };

	handle_signals(recorder);
	if (recorder->job.running)
		message_info("waiting for the job (pid %d), which is no longer recorded",
			     recorder->job.pid);
	while (recorder->job.running) {
		(void)poll(&signals, 1, POLL_NS / NS_PER_MS);
		handle_signals(recorder);
	}
}

int recorder_run(const struct record_options *options)
{
	struct recorder recorder = { .options = options, .spooler = SPOOLER_CLOSED };
	bool succeeded = prepare(&recorder) == 0 && record(&recorder);

	gpu_collector_close(recorder.gpu);
	if (!recorder.started)
		spooler_discard(&recorder.spooler);
	else if (!publish(&recorder))
		succeeded = false;
	spooler_close(&recorder.spooler);
	if (recorder.job.running)
		wait_for_job(&recorder);
	capture_close(recorder.capture);
	targets_close(&recorder.targets);
	if (recorder.signal_fd >= 0)
		(void)close(recorder.signal_fd);
	return succeeded ? recorder.job.status : EXIT_RECORDER_FAILED;
}
