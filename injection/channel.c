#include "injection/channel.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>

#include "injection/process.h"
#include "injection/rendezvous.h"

#define FIRST_PATIENCE_NS (500 * NS_PER_MS)

struct locked_ring {
	_Alignas(PROTOCOL_LINE) pthread_mutex_t lock;
	struct ring_writer writer;
};

/* All zeroes is a channel that has yet to join, with its locks free. */
struct channel {
	pthread_once_t once;
	_Atomic bool tried;
	unsigned int generation;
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

static void join(void)
{
	struct channel *const channel = the_channel;
	int cancel_state;

	/* The job does not expect a cancellation point in the call that brought us here. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	process_calibrate_clock();
	channel->generation = ++last_generation;
	channel->memory = rendezvous_join(&channel->rendezvous);
	if (channel->memory) {
		ring_open(&channel->notices.writer, channel->memory, PROTOCOL_RING_NOTICES);
		ring_open(&channel->common.writer, channel->memory, PROTOCOL_RING_COMMON);
	}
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
	if (!channel->memory)
		return NULL;
	orders = atomic_load_explicit(&channel->memory->orders, memory_order_relaxed);
	return orders & PROTOCOL_ORDER_QUIET ? NULL : channel;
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

static bool write_locked(struct locked_ring *ring, const struct message *message)
{
	bool written = false;

	if (pthread_mutex_lock(&ring->lock) == 0) {
		written = ring_write(&ring->writer, message);
		pthread_mutex_unlock(&ring->lock);
	}
	if (!written)
		ring_count_drop(&ring->writer);
	return written;
}

bool channel_write_common(struct channel *channel, const struct message *message)
{
	return write_locked(&channel->common, message);
}

void channel_count_drop(void)
{
	if (the_channel && atomic_load(&the_channel->tried) && the_channel->memory)
		ring_count_drop(&the_channel->common.writer);
}

void channel_notify_since(struct channel *channel, enum protocol_problem problem, uint64_t since,
			  const char *detail)
{
	const struct protocol_notice notice = { process_now(), problem, since };
	const struct message message = {
		PROTOCOL_NOTICE, &notice, sizeof(notice), { 0 }, ring_text(detail)
	};

	write_locked(&channel->notices, &message);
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
