/*
 * The CUDA entry point, and the life of a CUPTI session. The job's thread sets it up inside
 * cuInit(). From then on one thread of ours makes every CUPTI call, until the job exits, the
 * recorder lets go or dies, or CUPTI gives up.
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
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
#define WSL_GPU_DEVICE  "/dev/dxg"

static struct {
	_Atomic pid_t called_in;
	pid_t subscribed_in;
	struct channel *channel;
	struct protocol_memory *memory;
	struct cupti cupti;
	void *subscriber;
	struct cupti_activity activity;
	pthread_t flusher;
	_Atomic bool exiting;
	_Atomic bool cupti_gave_up;
} session;

static bool is_owner(void)
{
	return session.subscribed_in == getpid();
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
	const struct timespec timeout = { .tv_nsec = now < deadline ? (long)(deadline - now) : 0 };

	/* Whatever ended the wait, the caller looks at everything again. */
	(void)syscall(SYS_futex, &session.memory->orders, FUTEX_WAIT, 0, &timeout, NULL, 0);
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
		channel_watch_recorder(session.channel);
		due = process_now() + FLUSH_PERIOD_NS;
	}
}

static void *run_flusher(void *unused)
{
	(void)unused;
	/* The name only helps people to read the trace. */
	(void)prctl(PR_SET_NAME, "gtrace-flush");
	flush_until_ordered();

	if (!cupti_is_lost() && channel_get() &&
	    cupti_activity_flush(&session.activity, CUPTI_FLUSH_FORCED))
		atomic_store(&session.memory->cupti_holds_records, 0);
	cupti_buffers_discard();
	if (!cupti_is_lost() && !atomic_load(&session.exiting))
		cupti_activity_disable(&session.activity);
	return NULL;
}

/* The flusher does the work, so that a CUPTI that hangs cannot keep the job from exiting. */
static void on_exit_of_job(void)
{
	const int saved_errno = errno;
	struct timespec deadline;

	if (is_owner() && clock_gettime(CLOCK_REALTIME, &deadline) == 0) {
		atomic_store(&session.exiting, true);
		protocol_give_order(&session.memory->orders, PROTOCOL_ORDER_FINISH);
		deadline.tv_sec += EXIT_PATIENCE_S;
		/* After a timeout, cupti_holds_records tells the recorder what is missing. */
		(void)pthread_timedjoin_np(session.flusher, NULL, &deadline);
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

/* Reports a step of the set-up that failed. */
static bool succeeded(int result, const char *function)
{
	if (result != CUPTI_OK)
		channel_notify(session.channel,
			       result == CUPTI_ALREADY_SUBSCRIBED ? PROTOCOL_CUPTI_TAKEN
								  : PROTOCOL_CUPTI_FAILED,
			       "%s: error %d", function, result);
	return result == CUPTI_OK;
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

static bool start_cupti(void)
{
	const struct cupti *const cupti = &session.cupti;

	/* Subscribing first is how tools tell each other that CUPTI is taken. */
	if (!succeeded(cupti->subscribe(&session.subscriber, on_cupti_event, NULL),
		       "cuptiSubscribe"))
		return false;
	session.subscribed_in = getpid();
	/* CUPTI 12.1 has no such callback, and works without it. */
	(void)cupti->enable_callback(1, session.subscriber, CUPTI_DOMAIN_STATE,
				     CUPTI_STATE_FATAL_ERROR);

	cupti_activity_init(&session.activity, cupti, session.channel);
	if (!succeeded(cupti->set_thread_id_type(CUPTI_THREAD_ID_SYSTEM), "cuptiSetThreadIdType") ||
	    !succeeded(cupti_buffers_register(cupti, &session.memory->orders),
		       "cuptiActivityRegisterCallbacks") ||
	    !succeeded(cupti_activity_enable(&session.activity), "cuptiActivityEnable"))
		return false;
	cupti_calls_enable(cupti, session.subscriber, session.channel);
	return true;
}

/* The thread starts with all signals blocked, so that it takes none that is meant for the job. */
static int start_flusher(void)
{
	sigset_t all, previous;
	int err;

	sigfillset(&all);
	err = pthread_sigmask(SIG_SETMASK, &all, &previous);
	if (err)
		return -err;
	err = pthread_create(&session.flusher, NULL, run_flusher, NULL);
	/* It fails only for bad arguments, and these have just worked. */
	(void)pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return -err;
}

static void start_session(struct channel *channel)
{
	int err;

	if (session.subscribed_in) {
		channel_notify(channel, PROTOCOL_CUPTI_INHERITED, "%s", "");
		return;
	}
	session.channel = channel;
	session.memory = channel_memory(channel);
	if (access(WSL_GPU_DEVICE, F_OK) == 0)
		channel_notify(channel, PROTOCOL_CUPTI_WSL, "%s", "");
	if (!load_cupti() || !start_cupti()) {
		cupti_buffers_discard();
		return;
	}

	cupti_activity_send_clock(&session.activity);
	atomic_store(&session.memory->cupti_holds_records, 1);
	err = start_flusher();
	if (err) {
		channel_notify(channel, PROTOCOL_CUPTI_STOPPED, "no thread to flush it: %s",
			       strerror(-err));
		cupti_buffers_discard();
		cupti_activity_disable(&session.activity);
		return;
	}
	/*
	 * Last, so that it runs before the handlers that CUPTI has just registered: flushing after
	 * those crashes CUPTI 13. If it fails, the recorder reports a missing tail.
	 */
	(void)atexit(on_exit_of_job);
}

ENTRY_POINT int InitializeInjection(void);

/* The driver calls this in the first cuInit(), and again in a forked child's. */
int InitializeInjection(void)
{
	const int saved_errno = errno;
	const pid_t pid = getpid();

	if (atomic_exchange(&session.called_in, pid) != pid) {
		struct channel *const channel = channel_get();

		if (channel)
			start_session(channel);
	}
	errno = saved_errno;
	/* For 0 the driver would unload the library, and try again at each cuInit(). */
	return 1;
}
