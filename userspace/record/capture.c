#include "userspace/record/capture.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "userspace/message.h"
#include "userspace/record/clock.h"
#include "userspace/record/kernel_probe.h"
#include "userspace/record/losses.h"
#include "userspace/record/rings.h"

#define EPOCH_NS (500 * NS_PER_MS)
/* Between advancing the epoch and sweeping, for calls being counted to see the change. */
#define SETTLE_NS (2 * NS_PER_MS)
/* A few events take their time before their place in a ring. */
#define WATERMARK_LAG_NS      (50 * NS_PER_MS)
#define WATERMARK_INTERVAL_NS (20 * NS_PER_MS)
#define THREADS_PER_READ      64
#define LAST_SWEEP_TRIES      20

struct capture {
	const struct record_sink *sink;
	struct programs *programs;
	volatile struct capture_control *control;
	struct rings *rings;
	struct losses losses;
	bool knows_wake_source;
	uint64_t epoch_began;
	bool sweep_due;
	uint64_t adoption_failures;
	uint64_t watermark;
};

static int sweep(struct capture *capture, enum sweep_mode mode)
{
	capture->control->sweep_mode = mode;
	capture->control->sweep_incomplete = false;

	const int fd = programs_open_sweep(capture->programs);
	int error = fd < 0 ? fd : 0;

	while (!error) {
		char ticks[THREADS_PER_READ];
		const ssize_t got = read(fd, ticks, sizeof(ticks));

		if (got == 0)
			break;
		if (got < 0 && errno != EAGAIN && errno != EINTR)
			error = -errno;
		else if (got > 0)
			error = rings_drain(capture->rings, capture->sink);
	}
	if (fd >= 0)
		(void)close(fd);
	return error;
}

static int open_rings(struct capture *capture, size_t size)
{
	const struct programs *const programs = capture->programs;
	const int error =
		rings_open(programs_map_fd(programs, "cpu_rings"), size,
			   programs_map_fd(programs, "reserve_ring"),
			   programs_map_entries(programs, "reserve_ring"), &capture->rings);

	if (error)
		message_error("cannot make the ring buffers: %s; %s", strerror(-error),
			      error == -EMFILE ? "raise 'ulimit -n'" : "lower --buffer-size");
	return error;
}

static int explain_sweep(int error)
{
	if (error)
		message_error("cannot list the kernel's tasks: %s; -v may show more",
			      strerror(-error));
	return error;
}

static int prepare(struct capture *capture, const struct capture_options *options,
		   size_t target_count)
{
	const size_t ring_size = rings_size_for(options->buffer_size);
	struct capture_settings settings = {
		.min_duration = options->min_duration,
		.wake_mark = rings_wake_mark(ring_size),
		.all_tasks = options->all_tasks,
	};
	int error = kernel_probe(&settings);

	if (!error)
		error = programs_load(&settings, target_count, options->verbose,
				      &capture->programs);
	if (error)
		return error;
	capture->knows_wake_source = settings.hardirq_mask;
	capture->control = programs_control(capture->programs);
	capture->control->epoch = 1;
	error = open_rings(capture, ring_size);
	if (!error)
		error = programs_attach(capture->programs, PROGRAMS_SWEEP);
	if (!error)
		error = explain_sweep(sweep(capture, SWEEP_IDENTIFY));
	return error ? error : programs_attach(capture->programs, PROGRAMS_LIFECYCLE);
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

	const int error = prepare(opened, options, target_count);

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
	rings_close(capture->rings);
	programs_close(capture->programs);
	free(capture);
}

int capture_add_target(struct capture *capture, pid_t pid)
{
	const __u8 present = 1;

	return bpf_map_update_elem(programs_map_fd(capture->programs, "targets"), &pid, &present,
				   BPF_ANY);
}

int capture_watch_job(struct capture *capture, pid_t pid)
{
	capture->control->job_pid = (__u32)pid;
	return programs_attach(capture->programs, PROGRAMS_JOB_SIGNALS);
}

uint64_t capture_job_signalled_at(const struct capture *capture, int signal)
{
	return signal == SIGTERM ? capture->control->job_got_term : capture->control->job_got_hup;
}

int capture_arm(struct capture *capture)
{
	int error = programs_attach(capture->programs, PROGRAMS_EVENTS);

	/* The second pass finds children that were forked behind the first one's back. */
	for (int pass = 0; !error && pass < 2; pass++)
		error = explain_sweep(sweep(capture, SWEEP_ADOPT));
	return error;
}

static int note_unknown_wake_source(const struct capture *capture)
{
	const struct record_diagnostic diagnostic = {
		.severity = SEVERITY_WARNING,
		.code = "wake-source-unknown",
		.message =
			"this kernel's BTF lacks per-CPU variables, so a waker may be a task that an interrupt landed on",
	};

	return record_put(capture->sink,
			  &(struct record){ RECORD_DIAGNOSTIC, .diagnostic = diagnostic });
}

int capture_start(struct capture *capture, uint64_t *start_time)
{
	const struct record_start start = { clock_now(), clock_wall() };
	int error = record_put(capture->sink, &(struct record){ RECORD_START, .start = start });

	*start_time = capture->epoch_began = capture->losses.checked_at = start.time;
	capture->control->start = start.time;
	capture->control->recording = true;
	if (!error && !capture->knows_wake_source)
		error = note_unknown_wake_source(capture);
	return error ? error : sweep(capture, SWEEP_COLLECT);
}

int capture_fd(const struct capture *capture)
{
	return rings_fd(capture->rings);
}

bool capture_is_behind(const struct capture *capture)
{
	return rings_are_busy(capture->rings);
}

static int collect_epoch(struct capture *capture, uint64_t now)
{
	int error = losses_report(&capture->losses, capture->programs, capture->sink, now);

	if (!error && capture->adoption_failures != capture->losses.counted[LOSS_ADOPTION]) {
		capture->adoption_failures = capture->losses.counted[LOSS_ADOPTION];
		error = sweep(capture, SWEEP_ADOPT);
	}
	capture->sweep_due = false;
	capture->control->open_calls_before = capture->epoch_began;
	return error ? error : sweep(capture, SWEEP_COLLECT);
}

static int send_watermark(struct capture *capture)
{
	const uint64_t drained = rings_drained_until(capture->rings);

	if (drained < capture->watermark + WATERMARK_LAG_NS + WATERMARK_INTERVAL_NS)
		return 0;
	capture->watermark = drained - WATERMARK_LAG_NS;
	return record_put(capture->sink, &(struct record){ RECORD_WATERMARK,
							   .watermark = { capture->watermark } });
}

int capture_poll(struct capture *capture)
{
	const uint64_t now = clock_now();
	int error = 0;

	if (capture->sweep_due && now - capture->epoch_began >= SETTLE_NS) {
		error = collect_epoch(capture, now);
	} else if (now - capture->epoch_began >= EPOCH_NS) {
		capture->control->epoch++;
		capture->epoch_began = now;
		capture->sweep_due = true;
	}
	if (!error)
		error = rings_drain(capture->rings, capture->sink);
	return error ? error : send_watermark(capture);
}

/* A thread may be in the middle of a hook, or of going to sleep. It will be done in a moment. */
static int collect_the_rest(struct capture *capture, uint64_t stop_time)
{
	int error = 0;

	capture->control->epoch++;
	capture->control->open_calls_before = UINT64_MAX;
	for (int try = 0; !error && try < LAST_SWEEP_TRIES; try++) {
		(void)usleep(SETTLE_NS / 1000);
		error = rings_drain(capture->rings, capture->sink);
		if (!error)
			error = sweep(capture, SWEEP_COLLECT);
		if (!capture->control->sweep_incomplete)
			break;
	}
	if (!error)
		error = rings_drain(capture->rings, capture->sink);
	return error ? error
		     : losses_report(&capture->losses, capture->programs, capture->sink, stop_time);
}

int capture_stop(struct capture *capture, uint64_t *stop_time)
{
	const bool was_recording = capture->control->recording;

	capture->control->recording = false;
	*stop_time = clock_now();
	programs_detach(capture->programs, PROGRAMS_EVENTS);

	const int error = was_recording ? collect_the_rest(capture, *stop_time) : 0;

	programs_detach(capture->programs, PROGRAMS_LIFECYCLE);
	programs_detach(capture->programs, PROGRAMS_SWEEP);
	programs_unload(capture->programs);
	rings_close(capture->rings);
	capture->rings = NULL;
	return error;
}
