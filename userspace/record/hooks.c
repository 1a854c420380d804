#include "userspace/record/hooks.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "userspace/message.h"
#include "userspace/record/details.h"
#include "userspace/record/diagnose.h"
#include "userspace/record/drainers.h"
#include "userspace/record/kernel_probe.h"
#include "userspace/record/losses.h"
#include "userspace/record/rings.h"
#include "userspace/record/syscall_classes.h"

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

struct hooks {
	const struct record_sink *sink;
	struct programs *programs;
	volatile struct capture_control *control;
	struct rings *rings;
	struct drainers *drainers;
	struct losses losses;
	struct details details;
	bool knows_wake_source;
	bool selects_any; /* not so before a launch, and then no task needs looking at */
	uint64_t epoch_began;
	bool sweep_due;
	uint64_t adoption_failures;
	uint64_t watermark;
};

static int drain(void *context)
{
	struct hooks *const hooks = context;

	return drainers_run(hooks->drainers);
}

static int sweep(struct hooks *hooks, enum sweep_mode mode)
{
	hooks->control->sweep_mode = mode;
	hooks->control->sweep_incomplete = false;
	return programs_iterate(hooks->programs, ITERATOR_SWEEP, THREADS_PER_READ, drain, hooks);
}

/* `stack_size` is 0 if there will be no stacks. */
static int open_rings(struct hooks *hooks, size_t event_size, size_t stack_size,
		      unsigned int threads)
{
	const struct ring_plan plan = {
		.by_cpu_fd = programs_map_fd(hooks->programs, "cpu_rings"),
		.cpu_size = event_size,
		.shared_fd = programs_map_fd(hooks->programs, "reserve_ring"),
		.shared_size = programs_map_entries(hooks->programs, "reserve_ring"),
	};
	int error = rings_open(&plan, &hooks->rings);

	hooks->drainers = error ? NULL : drainers_new(hooks->rings, hooks->sink, threads);
	if (!error && !hooks->drainers)
		error = -ENOMEM;
	if (!error && stack_size)
		error = details_open(&hooks->details, stack_size);
	if (error)
		message_error("cannot make the ring buffers: %s; %s", strerror(-error),
			      error == -EMFILE ? "raise 'ulimit -n'" : "lower --buffer-size");
	return error;
}

static void close_rings(struct hooks *hooks)
{
	drainers_free(hooks->drainers);
	hooks->drainers = NULL;
	rings_close(hooks->rings);
	hooks->rings = NULL;
}

static int explain_sweep(int error)
{
	if (error)
		message_error("cannot list the kernel's tasks: %s; -v may show more",
			      strerror(-error));
	return error;
}

static int prepare(struct hooks *hooks, const struct capture_options *options, size_t target_count)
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
	struct btf *kernel_btf;
	int error = kernel_probe(&settings, &kernel_btf);

	for (__u32 number = 0; number < SYSCALL_CLASSES; number++)
		settings.syscall_classes[number] = (__u8)syscall_class(number);
	if (!error)
		error = programs_load(&settings, kernel_btf, target_count, options->verbose,
				      &hooks->programs);
	if (error)
		return error;
	hooks->knows_wake_source = settings.hardirq_mask;
	hooks->selects_any = options->all_tasks || options->cgroup_fd;
	hooks->control = programs_control(hooks->programs);
	hooks->control->epoch = 1;
	hooks->details =
		(struct details){ hooks->programs, hooks->sink, .sample_hz = options->sample_hz,
				  .sources = settings.sources };
	error = open_rings(hooks, event_ring, settings.details ? stack_ring : 0,
			   options->drain_threads);
	if (!error)
		error = programs_attach(hooks->programs, PROGRAMS_ITERATORS);
	if (!error)
		error = explain_sweep(sweep(hooks, SWEEP_IDENTIFY));
	return error ? error : programs_attach(hooks->programs, PROGRAMS_LIFECYCLE);
}

int hooks_open(const struct capture_options *options, size_t target_count,
	       const struct record_sink *sink, struct hooks **hooks, bool *refused)
{
	struct hooks *const opened = calloc(1, sizeof(*opened));

	if (!opened) {
		message_error("out of memory");
		return -ENOMEM;
	}
	opened->sink = sink;

	const int error = prepare(opened, options, target_count);

	*refused = error && !opened->programs && error != -EMFILE && error != -ENOMEM;
	if (error)
		hooks_close(opened);
	else
		*hooks = opened;
	return error;
}

void hooks_close(struct hooks *hooks)
{
	if (!hooks)
		return;
	/* Only hooks that never got going still have details. */
	(void)details_finish(&hooks->details);
	close_rings(hooks);
	if (!hooks->details.worker_left_behind)
		programs_close(hooks->programs);
	free(hooks);
}

void hooks_share_spool(struct hooks *hooks, struct spool_writer *writer)
{
	drainers_share_spool(hooks->drainers, writer);
}

int hooks_add_target(struct hooks *hooks, pid_t pid)
{
	const __u8 present = 1;

	hooks->selects_any = true;
	return bpf_map_update_elem(programs_map_fd(hooks->programs, "targets"), &pid, &present,
				   BPF_ANY);
}

int hooks_watch_job(struct hooks *hooks, pid_t pid)
{
	hooks->control->job_pid = (__u32)pid;
	return programs_attach(hooks->programs, PROGRAMS_JOB_SIGNALS);
}

uint64_t hooks_job_signalled_at(const struct hooks *hooks, int signal)
{
	return signal == SIGTERM ? hooks->control->job_got_term : hooks->control->job_got_hup;
}

int hooks_arm(struct hooks *hooks)
{
	int error = programs_attach(hooks->programs, PROGRAMS_EVENTS);

	/* The second pass finds children that were forked behind the first one's back. */
	for (int pass = 0; !error && hooks->selects_any && pass < 2; pass++)
		error = explain_sweep(sweep(hooks, SWEEP_ADOPT));
	return error;
}

bool hooks_traces(const struct hooks *hooks, pid_t pid)
{
	const int threads = programs_map_fd(hooks->programs, "threads");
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

int hooks_start(struct hooks *hooks, uint64_t now)
{
	int error = 0;

	hooks->epoch_began = hooks->losses.checked_at = now;
	hooks->control->start = now;
	hooks->control->recording = true;
	if (!hooks->knows_wake_source)
		error = diagnose(
			hooks->sink, SEVERITY_WARNING, "wake-source-unknown",
			"this kernel's BTF lacks per-CPU variables, so a waker may be a task that an interrupt landed on");
	return error ? error : sweep(hooks, SWEEP_COLLECT);
}

struct details *hooks_details(struct hooks *hooks)
{
	return &hooks->details;
}

int hooks_fd(const struct hooks *hooks)
{
	return rings_fd(hooks->rings);
}

bool hooks_is_behind(const struct hooks *hooks)
{
	return rings_are_busy(hooks->rings);
}

/* The clock is read second, so that every call in a sealed counter has ended by then. */
static int seal_epoch(struct hooks *hooks)
{
	hooks->control->epoch++;
	hooks->epoch_began = clock_now();
	hooks->sweep_due = true;

	const struct record seal = { RECORD_SEAL, .seal = { hooks->epoch_began } };
	const int error =
		losses_report(&hooks->losses, hooks->programs, hooks->sink, hooks->epoch_began);

	return error ? error : record_put(hooks->sink, &seal);
}

static int collect_epoch(struct hooks *hooks)
{
	int error = 0;

	if (hooks->adoption_failures != hooks->losses.counted[LOSS_ADOPTION]) {
		hooks->adoption_failures = hooks->losses.counted[LOSS_ADOPTION];
		error = sweep(hooks, SWEEP_ADOPT);
	}
	hooks->sweep_due = false;
	hooks->control->open_calls_before = hooks->epoch_began;
	return error ? error : sweep(hooks, SWEEP_COLLECT);
}

static int send_watermark(struct hooks *hooks)
{
	const uint64_t drained = rings_drained_until(hooks->rings);

	if (drained < hooks->watermark + WATERMARK_LAG_NS + WATERMARK_INTERVAL_NS)
		return 0;
	hooks->watermark = drained - WATERMARK_LAG_NS;
	return record_put(hooks->sink,
			  &(struct record){ RECORD_WATERMARK, .watermark = { hooks->watermark } });
}

int hooks_poll(struct hooks *hooks)
{
	const uint64_t now = clock_now();
	int error = 0;

	if (hooks->sweep_due && now - hooks->epoch_began >= SETTLE_NS)
		error = collect_epoch(hooks);
	else if (now - hooks->epoch_began >= EPOCH_NS)
		error = seal_epoch(hooks);
	if (!error)
		error = drain(hooks);
	if (!error)
		error = details_error(&hooks->details);
	return error ? error : send_watermark(hooks);
}

/* A thread may be in the middle of a hook, or of going to sleep. It will be done in a moment. */
static int collect_the_rest(struct hooks *hooks)
{
	int error = 0;

	hooks->control->epoch++;
	hooks->control->open_calls_before = UINT64_MAX;
	for (int try = 0; !error && try < LAST_SWEEP_TRIES; try++) {
		(void)usleep(SETTLE_NS / 1000);
		error = drain(hooks);
		if (!error)
			error = sweep(hooks, SWEEP_COLLECT);
		if (!hooks->control->sweep_incomplete)
			break;
	}
	return error ? error : drain(hooks);
}

int hooks_stop(struct hooks *hooks, uint64_t *stop_time)
{
	const bool was_recording = hooks->control->recording;

	hooks->control->recording = false;
	*stop_time = clock_now();
	programs_detach(hooks->programs, PROGRAMS_EVENTS);

	int error = was_recording ? collect_the_rest(hooks) : 0;
	const int unwinding_error = details_finish(&hooks->details);

	if (!error)
		error = unwinding_error;
	if (!error && was_recording)
		error = losses_report(&hooks->losses, hooks->programs, hooks->sink, *stop_time);
	programs_detach(hooks->programs, PROGRAMS_LIFECYCLE);
	if (!hooks->details.worker_left_behind) {
		programs_detach(hooks->programs, PROGRAMS_ITERATORS);
		programs_unload(hooks->programs);
	}
	close_rings(hooks);
	return error;
}
