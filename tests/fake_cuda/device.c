#include "tests/fake_cuda/device.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define LAUNCH_LATENCY_NS 5000
#define MAX_STREAMS       1024

struct CUstream_st {
	uint32_t device;
	int64_t idle_at;
	CUpti_ActivityStreamFlag flag;
	int priority;
};

static void (*_Atomic the_observer)(const struct fake_event *event);
static void (*_Atomic the_watcher)(const struct fake_event *call);
static _Atomic uint32_t last_correlation;
static _Atomic int64_t sync_latency;

static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t injected_in;
static _Atomic pid_t started_in;

/* The first are the devices' default streams. */
static pthread_mutex_t stream_lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUstream_st streams[MAX_STREAMS];
static uint32_t stream_count = FAKE_DEVICES;

static _Thread_local uint32_t current_device;
static _Thread_local uint32_t current_correlation;
static _Thread_local unsigned int call_depth;

_Atomic int64_t fake_flush_cpu_ns;

int64_t fake_now(void)
{
	struct timespec now;

	if (clock_gettime(CLOCK_MONOTONIC, &now))
		abort();
	return now.tv_sec * FAKE_NS_PER_S + now.tv_nsec;
}

void fake_sleep_until(int64_t time)
{
	const struct timespec until = { time / FAKE_NS_PER_S, time % FAKE_NS_PER_S };

	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
		continue;
}

void fake_observe(void (*observer)(const struct fake_event *event))
{
	the_observer = observer;
}

static void announce(const struct fake_event *event)
{
	if (the_observer)
		the_observer(event);
}

void fake_watch_calls(void (*watcher)(const struct fake_event *call))
{
	the_watcher = watcher;
}

static uint32_t stream_id(CUstream stream)
{
	return (uint32_t)(stream - streams) + 1;
}

static void describe_stream(CUstream stream)
{
	announce(&(struct fake_event){ .kind = CUPTI_ACTIVITY_KIND_STREAM,
				       .device = stream->device,
				       .stream = stream_id(stream),
				       .type = stream->flag,
				       .priority = stream->priority });
}

void fake_describe(CUpti_ActivityKind kind)
{
	if (!started_in)
		return;
	pthread_mutex_lock(&stream_lock);
	for (uint32_t i = 0; kind == CUPTI_ACTIVITY_KIND_STREAM && i < stream_count; i++)
		describe_stream(&streams[i]);
	pthread_mutex_unlock(&stream_lock);
	if (kind != CUPTI_ACTIVITY_KIND_DEVICE && kind != CUPTI_ACTIVITY_KIND_CONTEXT)
		return;
	for (uint32_t device = 0; device < FAKE_DEVICES; device++)
		announce(&(struct fake_event){
			.kind = kind, .device = device, .name = "Stand-in GPU" });
}

void fake_announce_in_call(struct fake_event event)
{
	event.end = fake_now();
	event.correlation = current_correlation;
	event.device = current_device;
	announce(&event);
}

/* Like the driver's, its failures are silent. */
static void load_injection(void)
{
	const char *const path = getenv("CUDA_INJECTION64_PATH");
	void *const library = path && *path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
	int (*initialise)(void);

	if (!library)
		return;
	initialise = (int (*)(void))dlsym(library, "InitializeInjection");
	if (!initialise || !initialise())
		dlclose(library);
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

/* The driver's first thread has a name of this form. */
static void start_driver_thread(void)
{
	sigset_t all, previous;
	pthread_t thread;

	sigfillset(&all);
	if (pthread_sigmask(SIG_SETMASK, &all, &previous) ||
	    pthread_create(&thread, NULL, idle, NULL) ||
	    pthread_sigmask(SIG_SETMASK, &previous, NULL))
		abort();
	/* This needs /proc, which not every job has. */
	(void)pthread_setname_np(thread, "cuda00001400006");
}

static void start_devices(void)
{
	start_driver_thread();
	for (uint32_t device = 0; device < FAKE_DEVICES; device++)
		streams[device] =
			(struct CUstream_st){ .device = device,
					      .flag = CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL };
	started_in = getpid();
	fake_describe(CUPTI_ACTIVITY_KIND_DEVICE);
	fake_describe(CUPTI_ACTIVITY_KIND_CONTEXT);
	fake_describe(CUPTI_ACTIVITY_KIND_STREAM);
}

CUresult fake_initialise(void)
{
	const pid_t pid = getpid();

	if (injected_in != pid) {
		pthread_mutex_lock(&start_lock);
		if (injected_in != pid)
			load_injection();
		if (!started_in)
			start_devices();
		injected_in = pid;
		pthread_mutex_unlock(&start_lock);
	}
	/* CUDA does not survive a fork. */
	return started_in == pid ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

struct fake_event fake_call_enter(CUpti_ActivityKind api, uint32_t callback_id)
{
	static _Thread_local uint32_t tid;

	if (call_depth++ == 0) {
		if (fake_initialise() != CUDA_SUCCESS)
			abort();
		current_correlation = ++last_correlation;
	}
	if (!tid)
		tid = (uint32_t)gettid();

	const struct fake_event call = { .kind = api,
					 .start = fake_now(),
					 .correlation = current_correlation,
					 .callback_id = callback_id,
					 .thread = tid };

	if (the_watcher)
		the_watcher(&call);
	return call;
}

int fake_call_leave(struct fake_event *call, int result)
{
	call->end = fake_now();
	call->result = (uint32_t)result;
	call_depth--;
	announce(call);
	if (the_watcher)
		the_watcher(call);
	return result;
}

CUresult fake_select_device(int device)
{
	if (device < 0 || device >= FAKE_DEVICES)
		return CUDA_ERROR_INVALID_DEVICE;
	current_device = (uint32_t)device;
	return CUDA_SUCCESS;
}

CUresult fake_create_stream(CUstream *stream, unsigned int flags, int priority)
{
	pthread_mutex_lock(&stream_lock);
	*stream = stream_count < MAX_STREAMS ? &streams[stream_count++] : NULL;
	if (*stream) {
		**stream = (struct CUstream_st){
			.device = current_device,
			.flag = flags & CU_STREAM_NON_BLOCKING
					? CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING
					: CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT,
			.priority = priority,
		};
		describe_stream(*stream);
	}
	pthread_mutex_unlock(&stream_lock);
	return *stream ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUstream or_default(CUstream stream)
{
	return stream ? stream : &streams[current_device];
}

void fake_schedule(CUstream stream, struct fake_event *work, int64_t duration)
{
	const int64_t earliest = fake_now() + LAUNCH_LATENCY_NS;

	stream = or_default(stream);
	pthread_mutex_lock(&stream_lock);
	work->start = MAX(earliest, stream->idle_at);
	work->end = stream->idle_at = work->start + duration;
	pthread_mutex_unlock(&stream_lock);

	work->correlation = current_correlation;
	work->device = stream->device;
	work->stream = stream_id(stream);
}

void fake_prolong(CUstream stream, const struct fake_event *work)
{
	pthread_mutex_lock(&stream_lock);
	or_default(stream)->idle_at = work->end;
	pthread_mutex_unlock(&stream_lock);
	announce(work);
}

CUresult fake_enqueue(CUstream stream, struct fake_event work, int64_t duration)
{
	fake_schedule(stream, &work, duration);
	announce(&work);
	return CUDA_SUCCESS;
}

int64_t fake_idle_at(CUstream stream)
{
	int64_t idle_at;

	pthread_mutex_lock(&stream_lock);
	idle_at = or_default(stream)->idle_at;
	pthread_mutex_unlock(&stream_lock);
	return idle_at;
}

void fake_set_sync_latency(int64_t ns)
{
	sync_latency = ns;
}

static CUresult wait_until(int64_t idle_at, CUpti_ActivitySynchronizationType type, uint32_t stream)
{
	const int64_t start = fake_now();

	fake_sleep_until(idle_at + sync_latency);
	fake_announce_in_call((struct fake_event){ .kind = CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
						   .start = start,
						   .type = type,
						   .stream = stream });
	return CUDA_SUCCESS;
}

CUresult fake_wait_for_stream(CUstream stream)
{
	return wait_until(fake_idle_at(stream),
			  CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE,
			  stream_id(or_default(stream)));
}

CUresult fake_wait_for_device(void)
{
	int64_t idle_at = 0;

	pthread_mutex_lock(&stream_lock);
	for (uint32_t i = 0; i < stream_count; i++)
		if (streams[i].device == current_device)
			idle_at = MAX(idle_at, streams[i].idle_at);
	pthread_mutex_unlock(&stream_lock);
	return wait_until(idle_at, CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE,
			  CUPTI_SYNCHRONIZATION_INVALID_VALUE);
}
