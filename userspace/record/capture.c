#include "userspace/record/capture.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "userspace/message.h"
#include "userspace/record/census.h"
#include "userspace/record/clock.h"
#include "userspace/record/details.h"
#include "userspace/record/diagnose.h"
#include "userspace/record/kernel_probe.h"
#include "userspace/record/losses.h"
#include "userspace/record/obstacle.h"
#include "userspace/record/rings.h"
#include "userspace/record/syscall_classes.h"
#include "userspace/record/translate.h"

#define EPOCH_NS (500 * NS_PER_MS)
/* Between advancing the epoch and sweeping, for calls being counted to see the change. */
#define SETTLE_NS (2 * NS_PER_MS)
/* A few events take their time before their place in a ring. */
#define WATERMARK_LAG_NS      (50 * NS_PER_MS)
#define WATERMARK_INTERVAL_NS (20 * NS_PER_MS)
#define THREADS_PER_READ      64
#define LAST_SWEEP_TRIES      20

/* Events and stacks each get rings of this budget. */
#define DEFAULT_BUDGET   (128 << 20)
#define DEFAULT_RING_MAX (8 << 20)
#define RING_MAX         (1 << 30)
#define EVENT_RING_MIN   (16 << 10)
#define STACK_RING_MIN   (1 << 20)

struct capture {
	const struct record_sink *sink;
	struct programs *programs;
	volatile struct capture_control *control;
	struct rings *rings;
	struct losses losses;
	struct details details;
	bool knows_wake_source;
	bool selects_any; /* not so before a launch, and then no task needs looking at */
	uint64_t epoch_began;
	bool sweep_due;
	uint64_t adoption_failures;
	uint64_t watermark;

	/* Without the kernel there are these instead of programs and rings. */
	struct census *census;
	const struct obstacle *obstacle;
	bool only_attaches;
};

static int on_event(void *context, const void *event)
{
	const struct capture *const capture = context;

	return translate_event(capture->sink, event);
}

static int drain(void *context)
{
	struct capture *const capture = context;

	return rings_drain(capture->rings, on_event, capture);
}

static int sweep(struct capture *capture, enum sweep_mode mode)
{
	capture->control->sweep_mode = mode;
	capture->control->sweep_incomplete = false;
	return programs_iterate(capture->programs, ITERATOR_SWEEP, THREADS_PER_READ, drain,
				capture);
}

/* `stack_size` is 0 if there will be no stacks. */
static int open_rings(struct capture *capture, size_t event_size, size_t stack_size)
{
	const struct ring_plan plan = {
		.by_cpu_fd = programs_map_fd(capture->programs, "cpu_rings"),
		.cpu_size = event_size,
		.shared_fd = programs_map_fd(capture->programs, "reserve_ring"),
		.shared_size = programs_map_entries(capture->programs, "reserve_ring"),
	};
	int error = rings_open(&plan, &capture->rings);

	if (!error && stack_size)
		error = details_open(&capture->details, stack_size);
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
	const uint64_t budget = options->buffer_size ? options->buffer_size : DEFAULT_BUDGET;
	const size_t most = options->buffer_size ? RING_MAX : DEFAULT_RING_MAX;
	const size_t event_ring = rings_size_for(budget, EVENT_RING_MIN, most);
	const size_t stack_ring =
		rings_size_for(budget, STACK_RING_MIN, options->buffer_size ? most : 2 * most);
	struct capture_settings settings = {
		.min_duration = options->min_duration,
		.wake_mark = rings_wake_mark(event_ring),
		.stack_wake_mark = rings_wake_mark(stack_ring),
		.page_size = (__u64)getpagesize(),
		.sources = SOURCES_ALL & ~options->left_out,
		.cgroup_fd = (__u32)options->cgroup_fd,
		.all_tasks = options->all_tasks,
	};
	int error = kernel_probe(&settings);

	for (__u32 number = 0; number < SYSCALL_CLASSES; number++)
		settings.syscall_classes[number] = (__u8)syscall_class(number);
	if (!error)
		error = programs_load(&settings, target_count, options->verbose,
				      &capture->programs);
	if (error)
		return error;
	capture->knows_wake_source = settings.hardirq_mask;
	capture->selects_any = options->all_tasks || options->cgroup_fd;
	capture->control = programs_control(capture->programs);
	capture->control->epoch = 1;
	capture->details =
		(struct details){ capture->programs, capture->sink, .sample_hz = options->sample_hz,
				  .sources = settings.sources };
	error = open_rings(capture, event_ring, settings.details ? stack_ring : 0);
	if (!error)
		error = programs_attach(capture->programs, PROGRAMS_ITERATORS);
	if (!error)
		error = explain_sweep(sweep(capture, SWEEP_IDENTIFY));
	return error ? error : programs_attach(capture->programs, PROGRAMS_LIFECYCLE);
}

static int refuse(const struct obstacle *obstacle, const char *besides)
{
	message_error("nothing can be recorded, as %s%s; %s", obstacle->cause, besides,
		      obstacle->remedy);
	return -EPERM;
}

static int prepare_what_works(struct capture *capture, const struct capture_options *options,
			      size_t target_count)
{
	capture->obstacle = obstacle_find();
	if (capture->obstacle && !options->can_do_without)
		return refuse(capture->obstacle, "");
	if (!capture->obstacle) {
		const int error = prepare(capture, options, target_count);
		/* The user can mend a shortage, and would rather do so. */
		const bool is_shortage = error == -EMFILE || error == -ENOMEM;

		if (capture->programs || is_shortage || !options->can_do_without)
			return error;
		capture->obstacle = &obstacle_programs_refused;
	}
	capture->only_attaches = options->only_attaches;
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

	const int error = prepare_what_works(opened, options, target_count);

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
	/* Only a capture that never got going still has details. */
	(void)details_finish(&capture->details);
	rings_close(capture->rings);
	if (!capture->details.worker_left_behind)
		programs_close(capture->programs);
	census_free(capture->census);
	free(capture);
}

bool capture_has_kernel(const struct capture *capture)
{
	return !capture->census;
}

int capture_add_target(struct capture *capture, pid_t pid)
{
	const __u8 present = 1;

	if (capture->census)
		return census_select(capture->census, pid);
	capture->selects_any = true;
	return bpf_map_update_elem(programs_map_fd(capture->programs, "targets"), &pid, &present,
				   BPF_ANY);
}

int capture_watch_job(struct capture *capture, pid_t pid)
{
	if (capture->census)
		return 0;
	capture->control->job_pid = (__u32)pid;
	return programs_attach(capture->programs, PROGRAMS_JOB_SIGNALS);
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
	return signal == SIGTERM ? capture->control->job_got_term : capture->control->job_got_hup;
}

int capture_arm(struct capture *capture)
{
	if (capture->only_attaches && !census_has_injection(capture->census))
		return refuse(capture->obstacle,
			      " and no target of this user's was started after 'gtrace env'");
	if (capture->census)
		return 0;

	int error = programs_attach(capture->programs, PROGRAMS_EVENTS);

	/* The second pass finds children that were forked behind the first one's back. */
	for (int pass = 0; !error && capture->selects_any && pass < 2; pass++)
		error = explain_sweep(sweep(capture, SWEEP_ADOPT));
	return error;
}

bool capture_traces(const struct capture *capture, pid_t pid)
{
	if (capture->census)
		return census_has(capture->census, pid);

	const int threads = programs_map_fd(capture->programs, "threads");
	const int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	struct bpf_map_info map = { 0 };
	__u32 size = sizeof(map);

	if (pidfd < 0)
		return false;

	void *const state =
		bpf_obj_get_info_by_fd(threads, &map, &size) ? NULL : malloc(map.value_size);
	const bool has_state = state && bpf_map_lookup_elem(threads, &pidfd, state) == 0;

	free(state);
	(void)close(pidfd);
	return has_state;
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
	int error = send_start(capture, origin ? origin : now, now);

	*start_time = capture->epoch_began = capture->losses.checked_at = now;
	if (capture->census) {
		census_start(capture->census);
		return error ? error : obstacle_report(capture->obstacle, capture->sink);
	}
	capture->control->start = now;
	capture->control->recording = true;
	if (!error && !capture->knows_wake_source)
		error = diagnose(
			capture->sink, SEVERITY_WARNING, "wake-source-unknown",
			"this kernel's BTF lacks per-CPU variables, so a waker may be a task that an interrupt landed on");
	return error ? error : sweep(capture, SWEEP_COLLECT);
}

int capture_start_details(struct capture *capture, int spool_fd)
{
	return capture->census ? 0 : details_start(&capture->details, spool_fd);
}

struct details *capture_details(struct capture *capture)
{
	return &capture->details;
}

int capture_fd(const struct capture *capture)
{
	return capture->rings ? rings_fd(capture->rings) : -1;
}

bool capture_is_behind(const struct capture *capture)
{
	return capture->rings && rings_are_busy(capture->rings);
}

/* The clock is read second, so that every call in a sealed counter has ended by then. */
static int seal_epoch(struct capture *capture)
{
	capture->control->epoch++;
	capture->epoch_began = clock_now();
	capture->sweep_due = true;

	const struct record seal = { RECORD_SEAL, .seal = { capture->epoch_began } };
	const int error = losses_report(&capture->losses, capture->programs, capture->sink,
					capture->epoch_began);

	return error ? error : record_put(capture->sink, &seal);
}

static int collect_epoch(struct capture *capture)
{
	int error = 0;

	if (capture->adoption_failures != capture->losses.counted[LOSS_ADOPTION]) {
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

/* Nothing is counted, so any time will do for a seal. */
static int poll_census(struct capture *capture, uint64_t now)
{
	int error = census_poll(capture->census);

	if (error || now - capture->epoch_began < EPOCH_NS)
		return error;
	capture->epoch_began = now;
	error = record_put(capture->sink, &(struct record){ RECORD_SEAL, .seal = { now } });
	return error ? error
		     : record_put(capture->sink,
				  &(struct record){ RECORD_WATERMARK, .watermark = { now } });
}

int capture_poll(struct capture *capture)
{
	const uint64_t now = clock_now();
	int error = 0;

	if (capture->census)
		return poll_census(capture, now);
	if (capture->sweep_due && now - capture->epoch_began >= SETTLE_NS)
		error = collect_epoch(capture);
	else if (now - capture->epoch_began >= EPOCH_NS)
		error = seal_epoch(capture);
	if (!error)
		error = drain(capture);
	if (!error)
		error = details_error(&capture->details);
	return error ? error : send_watermark(capture);
}

/* A thread may be in the middle of a hook, or of going to sleep. It will be done in a moment. */
static int collect_the_rest(struct capture *capture)
{
	int error = 0;

	capture->control->epoch++;
	capture->control->open_calls_before = UINT64_MAX;
	for (int try = 0; !error && try < LAST_SWEEP_TRIES; try++) {
		(void)usleep(SETTLE_NS / 1000);
		error = drain(capture);
		if (!error)
			error = sweep(capture, SWEEP_COLLECT);
		if (!capture->control->sweep_incomplete)
			break;
	}
	return error ? error : drain(capture);
}

int capture_stop(struct capture *capture, uint64_t *stop_time)
{
	if (capture->census) {
		const int error = census_finish(capture->census);

		*stop_time = clock_now();
		return error;
	}

	const bool was_recording = capture->control->recording;

	capture->control->recording = false;
	*stop_time = clock_now();
	programs_detach(capture->programs, PROGRAMS_EVENTS);

	int error = was_recording ? collect_the_rest(capture) : 0;
	const int unwinding_error = details_finish(&capture->details);

	if (!error)
		error = unwinding_error;
	if (!error && was_recording)
		error = losses_report(&capture->losses, capture->programs, capture->sink,
				      *stop_time);
	programs_detach(capture->programs, PROGRAMS_LIFECYCLE);
	if (!capture->details.worker_left_behind) {
		programs_detach(capture->programs, PROGRAMS_ITERATORS);
		programs_unload(capture->programs);
	}
	rings_close(capture->rings);
	capture->rings = NULL;
	return error;
}
