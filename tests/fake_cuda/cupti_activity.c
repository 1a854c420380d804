/*
 * CUPTI's activity buffers. As in the real library, a buffer is asked for on the job's thread, one
 * unfinished record holds back all of it, a worker returns the full ones, and records come in no
 * order. A flush from a forked child, or after the library's own exit handler, aborts.
 */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "tests/fake_cuda/fake_cupti.h"

#define WORKER_PERIOD_NS  5000000
#define FLUSH_PATIENCE_NS (30 * FAKE_NS_PER_S)

struct buffer {
	struct buffer *next;
	uint8_t *bytes;
	size_t size;
	size_t used;
	int64_t finished_at;
	bool torn; /* in its last event */
	size_t count;
	struct fake_event events[]; /* written to `bytes` when the buffer is returned */
};

static _Atomic CUpti_BuffersCallbackRequestFunc request;
static _Atomic CUpti_BuffersCallbackCompleteFunc complete;
static _Atomic uint64_t enabled_kinds;
static _Atomic pid_t usable_in;
static _Atomic int64_t flushes;
static int64_t drop_every;
static int64_t fail_at;
static int64_t spoil_every;
static bool keeps_order;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *oldest;
static struct buffer *filling; /* the last in the list, if it has room */
static int64_t kernels;
static size_t drop_count;

/* Held while buffers are returned, so that a flush also waits for those that the worker has. */
static pthread_mutex_t delivery_lock = PTHREAD_MUTEX_INITIALIZER;

static struct buffer *open_buffer(void)
{
	struct buffer **end = &oldest, *buffer;
	size_t size = 0, max_records = 0;
	uint8_t *bytes = NULL;

	request(&bytes, &size, &max_records);
	if (!bytes)
		return NULL;
	buffer = malloc(sizeof(*buffer) +
			size / sizeof(CUpti_ActivityContext) * sizeof(*buffer->events));
	if (!buffer || (uintptr_t)bytes % 8)
		abort();
	*buffer = (struct buffer){ .bytes = bytes, .size = size };
	while (*end)
		end = &(*end)->next;
	*end = buffer;
	return buffer;
}

static bool store(const struct fake_event *event)
{
	const size_t size = fake_record_size(event->kind);

	if (!filling || filling->used + size > filling->size)
		filling = open_buffer();
	if (!filling)
		return false;
	filling->events[filling->count++] = *event;
	filling->used += size;
	filling->finished_at = MAX(filling->finished_at, event->end);
	return true;
}

/* In turn: no times, an end before the start, a repeat, and a buffer that ends in half a record. */
static bool store_spoilt(struct fake_event event, int64_t turn)
{
	switch (turn % 4) {
	case 0:
		event.start = event.end = 0;
		return store(&event);
	case 1:
		event.start = event.end + 1000;
		return store(&event);
	case 2:
		return store(&event) ? store(&event) : false;
	default:
		if (!store(&event))
			return false;
		filling->torn = true;
		filling = NULL;
		return true;
	}
}

static bool store_kernel(const struct fake_event *event, int64_t number)
{
	if (drop_every && number % drop_every == 0)
		return false;
	if (spoil_every && number % spoil_every == 0)
		return store_spoilt(*event, number / spoil_every);
	return store(event);
}

static void on_event(const struct fake_event *event)
{
	int64_t kernel = -1;

	if (!(enabled_kinds >> event->kind & 1))
		return;
	pthread_mutex_lock(&lock);
	if (event->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
		kernel = ++kernels;
	if (!(kernel > 0 ? store_kernel(event, kernel) : store(event)))
		drop_count++;
	pthread_mutex_unlock(&lock);

	if (kernel == fail_at) {
		enabled_kinds = 0;
		fake_cupti_fail();
	}
}

enum delivery {
	FULL_AND_FINISHED,
	FINISHED,
	EVERYTHING,
};

static struct buffer *take_buffer(enum delivery which, int64_t now)
{
	struct buffer *found = NULL;

	pthread_mutex_lock(&lock);
	for (struct buffer **link = &oldest; *link; link = &(*link)->next) {
		if ((which == FULL_AND_FINISHED && *link == filling) ||
		    (which != EVERYTHING && (*link)->finished_at > now))
			continue;
		found = *link;
		*link = found->next;
		break;
	}
	if (found == filling)
		filling = NULL;
	pthread_mutex_unlock(&lock);
	return found;
}

static void return_buffer(struct buffer *buffer)
{
	const int64_t now = fake_now();
	unsigned int seed = (unsigned int)buffer->count;
	uint8_t *to = buffer->bytes;

	for (size_t left = buffer->count - buffer->torn, done = 0; left > 0; left--, done++) {
		struct fake_event *const event =
			&buffer->events[keeps_order ? done : (size_t)rand_r(&seed) % left];

		fake_record_write(to, event, now);
		to += fake_record_size(event->kind);
		if (!keeps_order)
			*event = buffer->events[left - 1];
	}
	if (buffer->torn) {
		fake_record_write(to, &buffer->events[buffer->count - 1], now);
		buffer->used -= sizeof(CUpti_ActivityAPI);
	}
	complete(NULL, 0, buffer->bytes, buffer->size, buffer->used);
	free(buffer);
}

static void deliver(enum delivery which)
{
	const int64_t now = fake_now();
	struct buffer *buffer;

	pthread_mutex_lock(&delivery_lock);
	while (usable_in && (buffer = take_buffer(which, now))) {
		const bool was_last = !buffer->next;

		return_buffer(buffer);
		/* A busy job would otherwise keep a forced flush going for ever. */
		if (was_last)
			break;
	}
	pthread_mutex_unlock(&delivery_lock);
}

static void *run_worker(void *unused)
{
	while (usable_in) {
		fake_sleep_until(fake_now() + WORKER_PERIOD_NS);
		deliver(FULL_AND_FINISHED);
	}
	return unused;
}

static void tear_down(void)
{
	usable_in = 0;
}

static void start(void)
{
	sigset_t all, previous;
	pthread_t worker;

	usable_in = getpid();
	drop_every = fake_setting("FAKE_CUPTI_DROP_EVERY");
	fail_at = fake_setting("FAKE_CUPTI_FAIL_AT");
	spoil_every = fake_setting("FAKE_CUPTI_SPOIL_EVERY");
	keeps_order = fake_setting("FAKE_CUPTI_IN_ORDER");
	sigfillset(&all);
	if (pthread_sigmask(SIG_SETMASK, &all, &previous) ||
	    pthread_create(&worker, NULL, run_worker, NULL) || pthread_detach(worker) ||
	    pthread_sigmask(SIG_SETMASK, &previous, NULL) || atexit(tear_down))
		abort();
	fake_observe(on_event);
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc funcBufferRequested,
					   CUpti_BuffersCallbackCompleteFunc funcBufferCompleted)
{
	request = funcBufferRequested;
	complete = funcBufferCompleted;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (!request)
		return CUPTI_ERROR_INVALID_OPERATION;
	if (!fake_record_size(kind) || kind == fake_setting("FAKE_CUPTI_REFUSE_KIND"))
		return CUPTI_ERROR_NOT_COMPATIBLE;
	pthread_once(&once, start);
	enabled_kinds |= 1ULL << kind;
	/* With a kind on, so that the job fills a buffer meanwhile and there is one to flush. */
	if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
		(void)usleep((useconds_t)fake_setting("FAKE_CUPTI_ATTACH_MS") * 1000);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind)
{
	const CUptiResult result = cuptiActivityEnable(kind);

	if (result == CUPTI_SUCCESS)
		fake_describe(kind);
	return result;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
	if (!fake_record_size(kind))
		return CUPTI_ERROR_INVALID_KIND;
	enabled_kinds &= ~(1ULL << kind);
	return CUPTI_SUCCESS;
}

uint64_t fake_cupti_enabled_kinds(void)
{
	return enabled_kinds;
}

int64_t fake_cupti_flushes(void)
{
	return flushes;
}

void fake_cupti_await_flushes(int64_t count)
{
	const int64_t deadline = fake_now() + FLUSH_PATIENCE_NS;

	while (flushes < count) {
		if (fake_now() > deadline)
			abort();
		fake_sleep_until(fake_now() + WORKER_PERIOD_NS);
	}
}

/* The next flush returns the work, and its caller is done with that when it begins another. */
void fake_cupti_await_delivery(void)
{
	fake_cupti_await_flushes(flushes + 2);
}

static int64_t thread_cpu_ns(void)
{
	struct timespec used;

	if (clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used))
		abort();
	return used.tv_sec * FAKE_NS_PER_S + used.tv_nsec;
}

CUptiResult cuptiActivityFlushAll(uint32_t flag)
{
	const int64_t start = thread_cpu_ns();

	if (usable_in != getpid())
		abort();
	flushes++;
	if (flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED)
		(void)sleep((unsigned int)fake_setting("FAKE_CUPTI_LAST_FLUSH_S"));
	deliver(flag & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED ? EVERYTHING : FINISHED);
	fake_flush_cpu_ns += thread_cpu_ns() - start;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t streamId, size_t *dropped)
{
	(void)context, (void)streamId;
	pthread_mutex_lock(&lock);
	*dropped = drop_count;
	drop_count = 0;
	pthread_mutex_unlock(&lock);
	return CUPTI_SUCCESS;
}
