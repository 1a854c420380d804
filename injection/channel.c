#include "injection/channel.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "injection/locked_ring.h"
#include "injection/process.h"
#include "injection/rendezvous.h"

#define FIRST_PATIENCE_NS (500 * NS_PER_MS)
#define SEARCH_PERIOD_NS  (200 * NS_PER_MS)

/* Older headers lack these. The number is the same on x86-64 and arm64. */
#define SYSCALL_CLOSE_RANGE 436
#define CLOSE_IN_OWN_TABLE  2U

/* All zeroes is a channel that has yet to join, with its locks free. */
struct channel {
	pthread_once_t once;
	_Atomic bool tried;
	_Atomic uint32_t live; /* a futex: the generation, or 0 between recordings */
	_Atomic unsigned int generation;
	_Atomic bool held;
	uint32_t last_held;
	uint64_t dormant_since;
	struct protocol_memory *memory;
	struct rendezvous rendezvous;

	struct locked_ring notices;
	struct locked_ring common;

	_Alignas(PROTOCOL_LINE) _Atomic uint64_t claimed_rings;
	uint64_t heartbeat;
	uint64_t heartbeat_time;
	uint64_t patience;
};

_Static_assert(PROTOCOL_THREAD_RINGS == 64, "claimed_rings has a bit for each ring");

static struct channel *the_channel;
static unsigned int last_generation;

/* The kernel zeroes the channel in a child, even after a fork that runs no atfork handlers. */
__attribute__((constructor)) static void allocate_channel(void)
{
	const int saved_errno = errno;
	void *const page = mmap(NULL, sizeof(*the_channel), PROT_READ | PROT_WRITE,
				MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page != MAP_FAILED) {
		if (madvise(page, sizeof(*the_channel), MADV_WIPEONFORK))
			munmap(page, sizeof(*the_channel));
		else
			the_channel = page;
	}
	errno = saved_errno;
}

/*
 * Writers take no lock, so an earlier recording's memory can never be unmapped. The new memory
 * takes its place instead: a thread that was held up all that time can spoil the trace, but cannot
 * crash.
 */
static void connect_memory(struct channel *channel, struct protocol_memory *memory)
{
	const size_t size = sizeof(*memory);

	if (!channel->memory) {
		channel->memory = memory;
	} else if (mremap(memory, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, channel->memory) ==
		   MAP_FAILED) {
		munmap(memory, size);
		return;
	}
	locked_ring_open(&channel->notices, channel->memory, PROTOCOL_RING_NOTICES);
	locked_ring_open(&channel->common, channel->memory, PROTOCOL_RING_COMMON);
	channel->patience = 0;
	atomic_store(&channel->generation, ++last_generation);
	atomic_store(&channel->claimed_rings, 0);
	atomic_store(&channel->live, last_generation);
	/* It fails only for a bad address. */
	(void)syscall(SYS_futex, &channel->live, FUTEX_WAKE, 1, NULL, NULL, 0);
}

static void watch_once(struct channel *channel)
{
	struct protocol_memory *memory;

	if (atomic_load(&channel->live)) {
		channel_watch_recorder(channel);
		if (!(atomic_load(&channel->memory->orders) & PROTOCOL_ORDER_QUIET))
			return;
		atomic_store(&channel->live, 0);
	}
	memory = atomic_load(&channel->held) ? NULL : rendezvous_search(&channel->rendezvous);
	if (memory)
		connect_memory(channel, memory);
}

static void *run_watcher(void *unused)
{
	/* The name only helps people to read the trace. */
	(void)prctl(PR_SET_NAME, "gtrace-watch");
	/*
	 * With an empty descriptor table of its own, its sockets cannot get in the job's way. Where
	 * that is forbidden, they are in the job's table for some microseconds.
	 */
	(void)syscall(SYSCALL_CLOSE_RANGE, 0, ~0U, CLOSE_IN_OWN_TABLE);
	for (;;) {
		watch_once(the_channel);
		/* With signals blocked it cannot fail. */
		(void)usleep(SEARCH_PERIOD_NS / 1000);
	}
	return unused;
}

static void join(void)
{
	struct channel *const channel = the_channel;
	struct protocol_memory *memory;
	pthread_t watcher;
	int cancel_state;

	/* The job does not expect a cancellation point in the call that brought us here. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	process_calibrate_clock();
	memory = rendezvous_join(&channel->rendezvous);
	if (memory)
		connect_memory(channel, memory);
	else if (rendezvous_is_dormant() && process_start_thread(&watcher, run_watcher) == 0)
		channel->dormant_since = process_now();
	atomic_store_explicit(&channel->tried, true, memory_order_release);
	pthread_setcancelstate(cancel_state, &cancel_state);
}

struct channel *channel_get(void)
{
	struct channel *const channel = the_channel;
	uint32_t orders;

	if (!channel)
		return NULL;
	if (!atomic_load_explicit(&channel->tried, memory_order_acquire) &&
	    pthread_once(&channel->once, join))
		return NULL;
	if (!atomic_load_explicit(&channel->live, memory_order_acquire))
		return NULL;
	orders = atomic_load_explicit(&channel->memory->orders, memory_order_relaxed);
	return orders & PROTOCOL_ORDER_QUIET ? NULL : channel;
}

uint64_t channel_dormant_since(void)
{
	return the_channel ? the_channel->dormant_since : 0;
}

struct channel *channel_hold(void)
{
	struct channel *const channel = the_channel;

	for (;;) {
		uint32_t live;

		/* First, so that the watcher either sees it or has already cleared `live`. */
		atomic_store(&channel->held, true);
		live = atomic_load(&channel->live);
		if (live && live != channel->last_held) {
			channel->last_held = live;
			return channel;
		}
		channel_release(channel);
		/* Whatever ends the wait, `live` is read again. */
		(void)syscall(SYS_futex, &channel->live, FUTEX_WAIT, live, NULL, NULL, 0);
	}
}

void channel_release(struct channel *channel)
{
	atomic_store(&channel->held, false);
}

unsigned int channel_generation(const struct channel *channel)
{
	return channel->generation;
}

uint32_t channel_options(const struct channel *channel)
{
	return channel->rendezvous.options;
}

struct protocol_memory *channel_memory(const struct channel *channel)
{
	return channel->memory;
}

int channel_claim_ring(struct channel *channel)
{
	uint64_t claimed = atomic_load(&channel->claimed_rings);

	/* The lowest free ring, whose pages are the most likely to exist already. */
	while (~claimed) {
		const int bit = __builtin_ctzll(~claimed);

		if (atomic_compare_exchange_weak(&channel->claimed_rings, &claimed,
						 claimed | 1ULL << bit))
			return PROTOCOL_RING_FIRST_THREAD + bit;
	}
	return -ENOSPC;
}

void channel_release_ring(unsigned int generation, unsigned int index)
{
	if (generation == the_channel->generation)
		atomic_fetch_and(&the_channel->claimed_rings,
				 ~(1ULL << (index - PROTOCOL_RING_FIRST_THREAD)));
}

bool channel_write_common(struct channel *channel, const struct message *message)
{
	const int err = locked_ring_write(&channel->common, message);

	if (err == -ETIMEDOUT)
		channel_notify(channel, PROTOCOL_WRITER_STUCK, "%d s", LOCKED_RING_PATIENCE_S);
	return !err;
}

void channel_count_drop(void)
{
	if (the_channel && atomic_load(&the_channel->live))
		ring_count_drop(&the_channel->common.writer);
}

/* Inlined below, it has gcc warn that strnlen()'s bound is more than the buffer holds. */
__attribute__((noinline)) void channel_notify_since(struct channel *channel,
						    enum protocol_problem problem, uint64_t since,
						    const char *detail)
{
	const struct protocol_notice notice = { process_now(), problem, since };
	const struct message message = {
		PROTOCOL_NOTICE, &notice, sizeof(notice), { 0 }, ring_text(detail)
	};

	(void)locked_ring_write(&channel->notices, &message);
}

void channel_notify(struct channel *channel, enum protocol_problem problem, const char *format, ...)
{
	char detail[256];
	va_list arguments;

	va_start(arguments, format);
	if (vsnprintf(detail, sizeof(detail), format, arguments) < 0)
		detail[0] = '\0';
	va_end(arguments);
	channel_notify_since(channel, problem, 0, detail);
}

void channel_announce(struct channel *channel, enum protocol_type type)
{
	const struct protocol_point point = { .time = process_now() };
	const struct message message = { type, &point, sizeof(point), { 0 }, { 0 } };

	(void)locked_ring_write(&channel->notices, &message);
}

/*
 * A silent recorder may be dead or only stopped, and its socket tells which. Each question takes a
 * place in a stopped recorder's backlog, so they are asked ever more rarely.
 */
void channel_watch_recorder(struct channel *channel)
{
	const uint64_t heartbeat = atomic_load(&channel->memory->heartbeat);
	const uint64_t now = process_now();

	if (heartbeat != channel->heartbeat || !channel->patience) {
		channel->heartbeat = heartbeat;
		channel->heartbeat_time = now;
		channel->patience = FIRST_PATIENCE_NS;
	} else if (now - channel->heartbeat_time > channel->patience) {
		channel->patience *= 2;
		if (!rendezvous_recorder_exists(&channel->rendezvous))
			protocol_give_order(&channel->memory->orders, PROTOCOL_ORDER_QUIET);
	}
}
