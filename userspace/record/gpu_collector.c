#include "userspace/record/gpu_collector.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "userspace/record/clock.h"
#include "userspace/record/gpu_backlog.h"
#include "userspace/record/gpu_diagnostics.h"
#include "userspace/record/gpu_environment.h"
#include "userspace/record/gpu_roster.h"

/* Jobs keep no descriptor to wake the recorder with. A thread's ring lasts some 25,000 events. */
#define POLL_PERIOD_NS     (10 * NS_PER_MS)
#define BYTES_PER_POLL     (2 << 20)
#define FINISH_PATIENCE_NS NS_PER_S

struct gpu_collector {
	struct record_sink sink;
	struct gpu_options options;
	struct gpu_backlog *backlog; /* NULL once begun */
	struct gpu_environment environment;
	struct gpu_rendezvous *rendezvous; /* NULL if jobs cannot join */
	struct gpu_trigger *trigger;
	int epoll;
	int timer;
	uint64_t last_number;
	struct gpu_roster roster;
	bool behind; /* the last poll ran out of budget */
};

/* Edge-triggered, so that a connection that cannot be accepted does not make the recorder spin. */
static int watch(const struct gpu_collector *collector, int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	return epoll_ctl(collector->epoll, EPOLL_CTL_ADD, fd, &event) ? -errno : 0;
}

static struct gpu_admission admission_for(const struct gpu_options *options, uid_t job_uid)
{
	const bool wants_profiler = options->has_range && !options->range_name;

	return (struct gpu_admission){
		.job_uid = job_uid,
		.options = (options->allocations ? PROTOCOL_WANT_ALLOCATIONS : 0U) |
			   (options->stacks ? PROTOCOL_WANT_STACKS : 0U) |
			   (wants_profiler ? PROTOCOL_WANT_PROFILER_CALLS : 0U),
		.wakes = options->wakes,
		.context = options->context,
	};
}

static int start_listening(struct gpu_collector *collector, uid_t job_uid)
{
	const struct gpu_admission admission = admission_for(&collector->options, job_uid);
	int err;

	collector->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (collector->epoll < 0)
		return -errno;
	collector->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (collector->timer < 0)
		return -errno;
	err = watch(collector, collector->timer);
	if (!err)
		err = gpu_rendezvous_open(&admission, &collector->rendezvous);
	return err ? err : watch(collector, gpu_rendezvous_fd(collector->rendezvous));
}

static void stop_listening(struct gpu_collector *collector)
{
	gpu_rendezvous_close(collector->rendezvous);
	collector->rendezvous = NULL;
}

static int prepare(struct gpu_collector *collector, uid_t job_uid)
{
	const struct record_sink backlog = gpu_backlog_sink(collector->backlog);
	const int err = start_listening(collector, job_uid);

	if (!err)
		return collector->options.launches_nothing
			       ? 0
			       : gpu_environment_prepare(&collector->environment, &backlog);
	stop_listening(collector);
	return gpu_diagnostics_put(&backlog, (struct gpu_diagnostic){
						     .problem = GPU_RENDEZVOUS_FAILED,
						     .detail = strerror(-err),
					     });
}

int gpu_collector_open(const struct record_sink *sink, const struct gpu_options *options,
		       uid_t job_uid, struct gpu_collector **collector)
{
	struct gpu_collector *const created = calloc(1, sizeof(*created));
	int err;

	if (!created)
		return -ENOMEM;
	created->sink = *sink;
	created->options = *options;
	created->epoll = -1;
	created->timer = -1;
	created->backlog = gpu_backlog_new();
	created->trigger = options->has_range ? gpu_trigger_new(options->range_name) : NULL;
	err = created->backlog && (created->trigger || !options->has_range)
		      ? prepare(created, job_uid)
		      : -ENOMEM;
	if (err) {
		gpu_collector_close(created);
		return err;
	}
	*collector = created;
	return 0;
}

int gpu_collector_export(const struct gpu_collector *collector)
{
	int err;

	if (!collector->rendezvous)
		return 0;
	err = gpu_rendezvous_export(collector->rendezvous);
	return err ? err : gpu_environment_export(&collector->environment);
}

int gpu_collector_fd(const struct gpu_collector *collector)
{
	return collector->epoll;
}

/* Where the records go that belong to no client. */
static struct record_sink own_sink(const struct gpu_collector *collector)
{
	return collector->backlog ? gpu_backlog_sink(collector->backlog) : collector->sink;
}

static int admit(void *context, const struct gpu_arrival *arrival)
{
	struct gpu_collector *const collector = context;
	struct gpu_client *const client =
		gpu_client_new(++collector->last_number, arrival, collector->trigger);
	const struct record_sink sink = own_sink(collector);

	if (client && gpu_roster_add(&collector->roster, client))
		return collector->backlog ? 0 : gpu_client_begin(client, &sink, 0);
	gpu_client_free(client);
	return gpu_diagnostics_put(&sink, (struct gpu_diagnostic){
						  .problem = GPU_CLIENT_FAILED,
						  .detail = strerror(ENOMEM),
					  });
}

static int accept_clients(struct gpu_collector *collector)
{
	return collector->rendezvous ? gpu_rendezvous_poll(collector->rendezvous, admit, collector)
				     : 0;
}

static int end_finished_clients(struct gpu_collector *collector)
{
	const struct record_sink orphans = own_sink(collector);

	return gpu_roster_end_finished(&collector->roster, &orphans);
}

static int read_clients(struct gpu_collector *collector)
{
	size_t budget = BYTES_PER_POLL;
	const int err = gpu_roster_poll(&collector->roster, &budget);

	collector->behind = budget == 0;
	return err ? err : end_finished_clients(collector);
}

/*
 * Rings are read one after another, so what follows the trigger could be read, and dropped, before
 * it. Hence each pass is fixed first, and is read only if the trigger is nowhere to be found after.
 */
static int read_until_trigger(struct gpu_collector *collector)
{
	size_t budget = SIZE_MAX;
	int err = 0;

	for (size_t i = 0; !err && i < collector->roster.count; i++)
		err = gpu_client_start_pass(collector->roster.clients[i]);
	if (!err)
		err = accept_clients(collector);
	for (size_t i = 0; i < collector->roster.count; i++)
		gpu_client_seek_trigger(collector->roster.clients[i]);
	if (gpu_trigger_started_at(collector->trigger))
		return err;
	for (size_t i = 0; !err && i < collector->roster.count; i++)
		err = gpu_client_read_pass(collector->roster.clients[i], &budget);
	return err ? err : end_finished_clients(collector);
}

/* If either of these fails, the caller's regular polls still come. */
static void forget_wakeups(const struct gpu_collector *collector)
{
	struct epoll_event events[2];

	(void)epoll_wait(collector->epoll, events, 2, 0);
}

static void schedule_poll(const struct gpu_collector *collector)
{
	struct itimerspec delay = { 0 };

	if (collector->behind)
		delay.it_value.tv_nsec = 1;
	else if (collector->roster.count || gpu_rendezvous_busy(collector->rendezvous))
		delay.it_value.tv_nsec = POLL_PERIOD_NS;
	(void)timerfd_settime(collector->timer, 0, &delay, NULL);
}

int gpu_collector_poll(struct gpu_collector *collector)
{
	int err;

	forget_wakeups(collector);
	if (!collector->rendezvous)
		return 0;
	err = accept_clients(collector);
	if (!err)
		err = collector->trigger && collector->backlog ? read_until_trigger(collector)
							       : read_clients(collector);
	schedule_poll(collector);
	return err;
}

int gpu_collector_begin(struct gpu_collector *collector)
{
	const uint64_t now = clock_now();
	int err = gpu_backlog_replay(collector->backlog, &collector->sink);

	gpu_backlog_free(collector->backlog);
	collector->backlog = NULL;
	for (size_t i = 0; !err && i < collector->roster.count; i++)
		err = gpu_client_begin(collector->roster.clients[i], &collector->sink, now);
	return err;
}

/* Jobs that joined in the last moments may have their whole trace waiting in the queue. */
static int accept_last_clients(struct gpu_collector *collector, uint64_t deadline)
{
	uint64_t known;
	int err;

	if (collector->rendezvous)
		gpu_rendezvous_stop_waking(collector->rendezvous);
	do {
		known = collector->last_number;
		err = accept_clients(collector);
	} while (!err && collector->last_number != known && clock_now() < deadline);
	stop_listening(collector);
	return err;
}

static int await_last_flushes(struct gpu_collector *collector, uint64_t deadline)
{
	gpu_roster_order(&collector->roster, PROTOCOL_ORDER_FINISH);
	for (;;) {
		const int err = read_clients(collector);

		if (err || clock_now() >= deadline)
			return err ? err : gpu_roster_report_late_flushes(&collector->roster);
		if (collector->behind)
			continue;
		if (!gpu_roster_any_tail_missing(&collector->roster))
			return 0;
		/* A signal only brings the next look forward. */
		(void)usleep(1000);
	}
}

int gpu_collector_finish(struct gpu_collector *collector)
{
	const uint64_t deadline = clock_now() + FINISH_PATIENCE_NS;
	const struct record_sink orphans = own_sink(collector);
	size_t budget = SIZE_MAX; /* for one pass, which is no longer than the rings */
	int err = accept_last_clients(collector, deadline);

	if (!err)
		err = await_last_flushes(collector, deadline);
	gpu_roster_order(&collector->roster, PROTOCOL_ORDER_QUIET);

	if (!err)
		err = gpu_roster_poll(&collector->roster, &budget);
	return err ? err : gpu_roster_end_all(&collector->roster, &orphans);
}

const struct gpu_trigger *gpu_collector_trigger(const struct gpu_collector *collector)
{
	return collector ? collector->trigger : NULL;
}

void gpu_collector_abandon(struct gpu_collector *collector)
{
	struct gpu_diagnostics_printer printer = { 0 };
	const struct record_sink sink = gpu_diagnostics_printer_sink(&printer);
	const struct record_sink orphans = own_sink(collector);

	/* Neither the backlog nor the printer ever fails. */
	(void)gpu_roster_end_all(&collector->roster, &orphans);
	(void)gpu_backlog_replay_diagnostics(collector->backlog, &sink);
	gpu_trigger_explain(collector->trigger);
}

void gpu_collector_close(struct gpu_collector *collector)
{
	if (!collector)
		return;
	gpu_roster_free(&collector->roster);
	stop_listening(collector);
	if (collector->timer >= 0)
		close(collector->timer);
	if (collector->epoll >= 0)
		close(collector->epoll);
	gpu_trigger_free(collector->trigger);
	gpu_backlog_free(collector->backlog);
	free(collector);
}
