#include "userspace/record/stack_worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "correlate/spool.h"
#include "userspace/record/chore.h"
#include "userspace/record/clock.h"
#include "userspace/record/rings.h"
#include "userspace/record/unwinder.h"

#define SPOOL_STREAM 1
#define POLL_MS      100
#define FLUSH_NS     (150 * NS_PER_MS)
/* A stack is copied a moment after its time is read, and a process runs on after its exit. */
#define SETTLE_LAG_NS NS_PER_S
/* However far behind the stacks are, a newly mapped file is opened this soon. */
#define NOTICE_INTERVAL_NS NS_PER_MS
#define NOTICE_TRIES       100
#define SNAPSHOTS_PER_READ 8
#define STUCK_AFTER_S      10

struct stack_worker {
	const struct programs *programs;
	struct rings *stacks;
	struct rings *notices;
	int stop_fd;
	int spool_fd;
	atomic_int next_spool_fd; /* -1 unless the thread is to move */
	struct spool_writer *spool;
	struct record_sink sink;
	struct unwinder *unwinder;
	uint64_t flushed_at;
	struct chore chore;
	atomic_int error;
	atomic_uint_fast64_t stacks_done;
	atomic_uint_fast64_t written_until;
};

static int on_notice(void *context, const void *notice)
{
	const struct stack_worker *const worker = context;

	return unwinder_put_notice(worker->unwinder, notice);
}

static int take_notices(struct stack_worker *worker)
{
	return rings_drain(worker->notices, on_notice, worker);
}

static int flush_if_due(struct stack_worker *worker, uint64_t now)
{
	if (now - worker->flushed_at < FLUSH_NS)
		return 0;

	const int error = spool_writer_flush(worker->spool);

	worker->flushed_at = now;
	worker->written_until = rings_drained_until(worker->stacks);
	return error;
}

static int move_if_asked(struct stack_worker *worker)
{
	if (worker->next_spool_fd < 0)
		return 0;

	const int fd = atomic_exchange(&worker->next_spool_fd, -1);
	const int error = spool_writer_move(worker->spool, fd);

	(void)close(worker->spool_fd);
	worker->spool_fd = fd;
	unwinder_forget_stacks(worker->unwinder);
	return error;
}

static int on_stack(void *context, const void *raw)
{
	struct stack_worker *const worker = context;
	const struct stack_event *const event = raw;
	const uint64_t now = clock_now();
	const uint64_t needed = MAX(event->time, now - NOTICE_INTERVAL_NS);
	int error = move_if_asked(worker);

	/* A notice still being written holds up those behind it, as a rule for microseconds. */
	for (int try = 0;
	     !error && try < NOTICE_TRIES && rings_drained_until(worker->notices) < needed; try++) {
		if (try)
			(void)usleep(100);
		error = take_notices(worker);
	}
	if (!error)
		error = unwinder_put_stack(worker->unwinder, event);
	atomic_fetch_add_explicit(&worker->stacks_done, 1, memory_order_relaxed);
	return error ? error : flush_if_due(worker, now);
}

static int drain(void *context)
{
	struct stack_worker *const worker = context;
	int error = move_if_asked(worker);

	if (!error)
		error = take_notices(worker);
	return error ? error : rings_drain(worker->stacks, on_stack, worker);
}

static int work_once(struct stack_worker *worker)
{
	volatile struct capture_control *const control = programs_control(worker->programs);
	/* Read first, so that the processes which that sweep found are known to the snapshot. */
	const bool snapshot_wanted = control->snapshot_wanted;
	int error = drain(worker);

	if (!error && snapshot_wanted) {
		control->snapshot_wanted = false;
		error = programs_iterate(worker->programs, ITERATOR_SNAPSHOT, SNAPSHOTS_PER_READ,
					 drain, worker);
	}
	if (!error)
		error = unwinder_settle(worker->unwinder,
					rings_drained_until(worker->stacks) - SETTLE_LAG_NS);
	return error ? error : flush_if_due(worker, clock_now());
}

static void work(void *context)
{
	struct stack_worker *const worker = context;
	struct pollfd fds[] = {
		{ .fd = worker->stop_fd, .events = POLLIN },
		{ .fd = rings_fd(worker->notices), .events = POLLIN },
		{ .fd = rings_fd(worker->stacks), .events = POLLIN },
	};

	int error = work_once(worker);

	while (!error && !fds[0].revents) {
		/* Whatever ends the wait, both are drained next. */
		(void)poll(fds, ARRAY_SIZE(fds), rings_are_busy(worker->stacks) ? 0 : POLL_MS);
		error = work_once(worker);
	}
	worker->error = error ? error : spool_writer_flush(worker->spool);
}

static int open_rings(struct stack_worker *worker, size_t ring_size)
{
	const struct programs *const programs = worker->programs;
	const struct ring_plan notices = {
		.by_cpu_fd = -1,
		.shared_fd = programs_map_fd(programs, "notice_ring"),
		.shared_size = programs_map_entries(programs, "notice_ring"),
	};
	const struct ring_plan stacks = {
		.by_cpu_fd = programs_map_fd(programs, "stack_rings"),
		.cpu_size = ring_size,
		.shared_fd = -1,
	};
	const int error = rings_open(&notices, &worker->notices);

	return error ? error : rings_open(&stacks, &worker->stacks);
}

int stack_worker_open(const struct programs *programs, size_t ring_size,
		      struct stack_worker **worker)
{
	struct stack_worker *const opened = calloc(1, sizeof(*opened));

	if (!opened)
		return -ENOMEM;
	opened->programs = programs;
	opened->spool_fd = -1;
	opened->next_spool_fd = -1;
	opened->stop_fd = eventfd(0, EFD_CLOEXEC);

	int error = opened->stop_fd < 0 ? -errno : open_rings(opened, ring_size);

	opened->unwinder = error ? NULL : unwinder_new(programs, &opened->sink);
	if (!error && !opened->unwinder)
		error = -ENOMEM;
	if (error)
		stack_worker_close(opened);
	else
		*worker = opened;
	return error;
}

int stack_worker_start(struct stack_worker *worker, int spool_fd)
{
	/* Its own, so that a thread which is left behind can never write to a reused number. */
	worker->spool_fd = fcntl(spool_fd, F_DUPFD_CLOEXEC, 0);

	int error = worker->spool_fd < 0
			    ? -errno
			    : spool_writer_open(worker->spool_fd, SPOOL_STREAM, &worker->spool);

	if (error)
		return error;
	worker->sink = spool_writer_sink(worker->spool);
	return chore_start(&worker->chore, "gtrace-stacks", work, worker);
}

int stack_worker_move(struct stack_worker *worker, int spool_fd)
{
	const int fd = fcntl(spool_fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return -errno;

	const int never_used = atomic_exchange(&worker->next_spool_fd, fd);

	if (never_used >= 0)
		(void)close(never_used);
	return 0;
}

uint64_t stack_worker_written_until(const struct stack_worker *worker)
{
	return worker->written_until;
}

int stack_worker_error(const struct stack_worker *worker)
{
	return worker->error;
}

struct patience {
	const struct stack_worker *worker;
	uint64_t stacks_done;
	int idle_s;
};

/* By stacks and not by CPU time, so that an unwind which never ends is left behind too. */
static bool gets_on(void *context)
{
	struct patience *const patience = context;
	const uint64_t done = patience->worker->stacks_done;

	patience->idle_s = done == patience->stacks_done ? patience->idle_s + 1 : 0;
	patience->stacks_done = done;
	return patience->idle_s < STUCK_AFTER_S;
}

int stack_worker_finish(struct stack_worker *worker, struct blocked_call *stuck_in)
{
	struct patience patience = { worker, .stacks_done = UINT64_MAX };

	if (!worker->chore.running)
		return 0;
	/* Only a counter about to overflow could refuse. */
	(void)eventfd_write(worker->stop_fd, 1);
	if (chore_await_while(&worker->chore, gets_on, &patience))
		return worker->error;
	*stuck_in = blocked_call_of(worker->chore.tid);
	return -ETIMEDOUT;
}

void stack_worker_close(struct stack_worker *worker)
{
	if (!worker)
		return;
	unwinder_free(worker->unwinder);
	spool_writer_close(worker->spool);
	rings_close(worker->stacks);
	rings_close(worker->notices);
	if (worker->spool_fd >= 0)
		(void)close(worker->spool_fd);
	if (worker->next_spool_fd >= 0)
		(void)close(worker->next_spool_fd);
	if (worker->stop_fd >= 0)
		(void)close(worker->stop_fd);
	free(worker);
}
