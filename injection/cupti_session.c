/*
 * The CUDA entry point, and the life of a CUPTI session. The job's thread sets it up inside
 * cuInit(). From then on one thread of ours makes every CUPTI call, until the job exits, the
 * recorder lets go or dies, or CUPTI is lost. In a dormant job that thread also does the set-up,
 * once for each recording, and CUPTI is not even loaded before the first.
 */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#include "injection/cupti_activity.h"
#include "injection/cupti_buffers.h"
#include "injection/cupti_calls.h"
#include "injection/process.h"

#define FLUSH_PERIOD_NS (100 * NS_PER_MS)
#define EXIT_PATIENCE_S 5
/* Well within the second that the recorder waits. */
#define QUEUE_PATIENCE_NS (700 * NS_PER_MS)
#define QUEUE_POLL_NS     (20 * NS_PER_MS)
#define WSL_GPU_DEVICE    "/dev/dxg"

static struct {
	_Atomic pid_t called_in;
	_Atomic pid_t owner;
	bool subscribed;
	bool has_exit_handler; /* one that runs before CUPTI's own */
	struct channel *channel;
	struct protocol_memory *memory;
	struct cupti cupti;
	void *subscriber;
	struct cupti_activity activity;
	pthread_t flusher;
	_Atomic bool serving;
	_Atomic bool exiting;
	_Atomic bool cupti_gave_up;
} session;

static bool is_owner(void)
{
	return session.owner == getpid();
}

/* After giving up, CUPTI would start again at any call. A rival's session is not ours to end. */
static bool cupti_is_lost(void)
{
	return atomic_load(&session.cupti_gave_up) || session.activity.displaced;
}

/* Returns early for an order or a filled buffer. */
static void wait_until(uint64_t deadline)
{
	const uint64_t now = process_now();

	process_wait(&session.memory->orders, 0, now < deadline ? deadline - now : 0);
}

static void flush_until_ordered(void)
{
	uint64_t due = process_now() + FLUSH_PERIOD_NS;

	for (;;) {
		wait_until(due);
		if (atomic_load(&session.memory->orders) || cupti_is_lost())
			return;
		if (process_now() < due) {
			cupti_activity_send_returned(&session.activity);
			continue;
		}
		/* What a failed flush leaves behind comes with a later one. */
		(void)cupti_activity_flush(&session.activity, CUPTI_FLUSH_FINISHED);
		if (!channel_dormant_since())
			channel_watch_recorder(session.channel);
		due = process_now() + FLUSH_PERIOD_NS;
	}
}

/* Unsubscribing lets the job run a profiler of its own. */
static void stop_cupti(void)
{
	cupti_activity_disable(&session.activity);
	session.subscribed = session.cupti.unsubscribe(session.subscriber) != CUPTI_OK;
}

/* A job queues work ahead, and a forced flush would leave what is still queued without times. */
static void await_queued_work(void)
{
	const uint64_t ordered = process_now();

	while (!cupti_is_lost() && !atomic_load(&session.exiting) && channel_get() &&
	       process_now() < ordered + QUEUE_PATIENCE_NS &&
	       cupti_activity_flush(&session.activity, CUPTI_FLUSH_FINISHED) &&
	       cupti_buffers_held_since(ordered) < ordered)
		(void)nanosleep(&(struct timespec){ .tv_nsec = QUEUE_POLL_NS }, NULL);
}

static void serve_recording(void)
{
	flush_until_ordered();
	await_queued_work();
	if (!cupti_is_lost() && channel_get() &&
	    cupti_activity_flush(&session.activity, CUPTI_FLUSH_FORCED))
		atomic_store(&session.memory->cupti_holds_records, 0);
	cupti_buffers_discard();
	if (!cupti_is_lost() && !atomic_load(&session.exiting))
		stop_cupti();
}

/* The flusher does the work, so that a CUPTI that hangs cannot keep the job from exiting. */
static void on_exit_of_job(void)
{
	const int saved_errno = errno;
	struct timespec deadline;

	if (is_owner() && !atomic_exchange(&session.exiting, true) &&
	    atomic_load(&session.serving) && clock_gettime(CLOCK_REALTIME, &deadline) == 0) {
		protocol_give_order(&session.memory->orders, PROTOCOL_ORDER_FINISH);
		deadline.tv_sec += EXIT_PATIENCE_S;
		if (pthread_timedjoin_np(session.flusher, NULL, &deadline) == ETIMEDOUT)
			channel_notify(session.channel, PROTOCOL_CUPTI_HUNG, "%d s",
				       EXIT_PATIENCE_S);
	}
	errno = saved_errno;
}

static void on_cupti_event(void *user, uint32_t domain, uint32_t id, const void *data)
{
	const struct cupti_state *const state = data;

	(void)user;
	if (domain == CUPTI_DOMAIN_DRIVER || domain == CUPTI_DOMAIN_RUNTIME)
		cupti_calls_notice(domain, id, data);
	if (domain != CUPTI_DOMAIN_STATE || id != CUPTI_STATE_FATAL_ERROR || !is_owner())
		return;
	if (!atomic_exchange(&session.cupti_gave_up, true))
		channel_notify(session.channel, PROTOCOL_CUPTI_STOPPED, "error %u: %s",
			       state->result, state->message ? state->message : "no message");
}

/*
 * Reports a step of the set-up that failed. A dormant job may also have begun to exit meanwhile,
 * and then CUPTI's exit handlers have run and it must not be called again.
 */
static bool succeeded(int result, const char *function)
{
	if (result != CUPTI_OK)
		channel_notify(session.channel,
			       result == CUPTI_ALREADY_SUBSCRIBED ? PROTOCOL_CUPTI_TAKEN
								  : PROTOCOL_CUPTI_FAILED,
			       "%s: error %d", function, result);
	return result == CUPTI_OK && !atomic_load(&session.exiting);
}

static bool load_cupti(void)
{
	char reason[256];

	if (cupti_library_load(&session.cupti, reason, sizeof(reason))) {
		channel_notify(session.channel, PROTOCOL_CUPTI_MISSING, "%s", reason);
		return false;
	}
	if (!succeeded(session.cupti.get_version(&session.cupti.version), "cuptiGetVersion"))
		return false;
	if (session.cupti.version < CUPTI_VERSION_12_1) {
		channel_notify(session.channel, PROTOCOL_CUPTI_MISSING,
			       "version %u is older than CUDA 12", session.cupti.version);
		return false;
	}
	if (session.cupti.version >= CUPTI_VERSION_AFTER_13_2)
		channel_notify(session.channel, PROTOCOL_CUPTI_UNTESTED, "version %u",
			       session.cupti.version);
	return true;
}

static bool start_cupti(bool late)
{
	const struct cupti *const cupti = &session.cupti;

	/* Subscribing first is how tools tell each other that CUPTI is taken. */
	if (!succeeded(cupti->subscribe(&session.subscriber, on_cupti_event, NULL),
		       "cuptiSubscribe"))
		return false;
	session.subscribed = true;
	/* CUPTI 12.1 has no such callback, and works without it. */
	(void)cupti->enable_callback(1, session.subscriber, CUPTI_DOMAIN_STATE,
				     CUPTI_STATE_FATAL_ERROR);

	cupti_activity_init(&session.activity, cupti, session.channel);
	if (!succeeded(cupti->set_thread_id_type(CUPTI_THREAD_ID_SYSTEM), "cuptiSetThreadIdType") ||
	    !succeeded(cupti_buffers_register(cupti, &session.memory->orders),
		       "cuptiActivityRegisterCallbacks") ||
	    !succeeded(cupti_activity_enable(&session.activity, late), "cuptiActivityEnable"))
		return false;
	cupti_calls_enable(cupti, session.subscriber, session.channel);
	return true;
}

static bool start_recording(bool late)
{
	if (session.subscribed) {
		channel_notify(session.channel, PROTOCOL_CUPTI_STOPPED, "%s",
			       "it failed or was taken over in an earlier recording");
		return false;
	}
	if (access(WSL_GPU_DEVICE, F_OK) == 0)
		channel_notify(session.channel, PROTOCOL_CUPTI_WSL, "%s", "");
	if (!load_cupti() || !start_cupti(late)) {
		cupti_buffers_discard();
		return false;
	}
	cupti_activity_send_clock(&session.activity);
	atomic_store(&session.memory->cupti_holds_records, 1);
	return true;
}

/*
 * After CUPTI's set-up, so that it runs before the handlers that CUPTI has registered: flushing
 * after those crashes CUPTI 13. If it fails, the recorder reports a missing tail.
 */
static void flush_at_exit(void)
{
	if (!session.has_exit_handler)
		session.has_exit_handler = atexit(on_exit_of_job) == 0;
}

static void use_channel(struct channel *channel)
{
	session.channel = channel;
	session.memory = channel_memory(channel);
	atomic_store(&session.serving, true);
}

static void serve_recordings_until_exit(void)
{
	while (!atomic_load(&session.exiting)) {
		use_channel(channel_hold());
		if (!atomic_load(&session.exiting) && start_recording(true)) {
			channel_notify_since(session.channel, PROTOCOL_CUPTI_WOKEN,
					     channel_dormant_since(), NULL);
			flush_at_exit();
			if (!atomic_load(&session.exiting))
				serve_recording();
		}
		atomic_store(&session.serving, false);
		channel_release(session.channel);
	}
}

static void *run_flusher(void *unused)
{
	/* The name only helps people to read the trace. */
	(void)prctl(PR_SET_NAME, "gtrace-flush");
	if (channel_dormant_since())
		serve_recordings_until_exit();
	else
		serve_recording();
	return unused;
}

static void start_launched(struct channel *channel)
{
	int err;

	use_channel(channel);
	if (!start_recording(false))
		return;
	err = process_start_thread(&session.flusher, run_flusher);
	if (err) {
		channel_notify(channel, PROTOCOL_CUPTI_STOPPED, "no thread to flush it: %s",
			       strerror(-err));
		cupti_buffers_discard();
		stop_cupti();
		return;
	}
	flush_at_exit();
}

static void start_dormant(void)
{
	/* This early handler is for a job that exits in the middle of CUPTI's first set-up. */
	if (process_start_thread(&session.flusher, run_flusher) == 0)
		(void)atexit(on_exit_of_job);
}

static void start_session(void)
{
	struct channel *const channel = channel_get();

	if (session.owner) {
		if (channel)
			channel_notify(channel, PROTOCOL_CUPTI_INHERITED, "%s", "");
		return;
	}
	session.owner = getpid();
	if (channel_dormant_since())
		start_dormant();
	else if (channel)
		start_launched(channel);
}

ENTRY_POINT int InitializeInjection(void);

/* The driver calls this in the first cuInit(), and again in a forked child's. */
int InitializeInjection(void)
{
	const int saved_errno = errno;
	const pid_t pid = getpid();

	if (atomic_exchange(&session.called_in, pid) != pid)
		start_session();
	errno = saved_errno;
	/* For 0 the driver would unload the library, and try again at each cuInit(). */
	return 1;
}
