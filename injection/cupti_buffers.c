#include "injection/cupti_buffers.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "injection/process.h"

/* The low end of NVIDIA's advice: one unfinished kernel holds back its whole buffer. */
#define BUFFER_SIZE  (1 << 20)
#define SCRATCH_SIZE (64 << 10)

struct buffer {
	struct buffer *next; /* among all buffers, which are never freed */
	struct buffer *next_filled;
	_Atomic bool taken;
	struct cupti_batch batch;
	_Alignas(8) uint8_t bytes[BUFFER_SIZE + CUPTI_BATCH_SLACK];
};

static struct {
	const struct cupti *cupti;
	_Atomic uint32_t *futex;
	struct buffer *_Atomic all;
	struct buffer *_Atomic filled; /* newest first */
	_Atomic bool in_use;
	_Atomic bool discarding;
	_Atomic uint64_t dropped;
	_Atomic uint64_t last_contact;
	/* Lent when memory runs out, because CUPTI before 12.9 may crash if it is refused. */
	_Alignas(8) uint8_t scratch[SCRATCH_SIZE];
} pool;

static struct buffer *take_buffer(void)
{
	struct buffer *buffer;

	for (buffer = atomic_load(&pool.all); buffer; buffer = buffer->next)
		if (!atomic_exchange(&buffer->taken, true))
			return buffer;

	buffer = malloc(sizeof(*buffer));
	if (!buffer)
		return NULL;
	atomic_init(&buffer->taken, true);
	buffer->batch.opened = UINT64_MAX;
	buffer->next = atomic_load(&pool.all);
	while (!atomic_compare_exchange_weak(&pool.all, &buffer->next, buffer))
		continue;
	return buffer;
}

static void on_request(uint8_t **bytes, size_t *size, size_t *max_records)
{
	const int saved_errno = errno;
	const uint64_t now = process_now();
	struct buffer *const buffer = take_buffer();

	if (buffer)
		__atomic_store_n(&buffer->batch.opened, now, __ATOMIC_RELAXED);
	*bytes = buffer ? buffer->bytes : pool.scratch;
	*size = buffer ? BUFFER_SIZE : sizeof(pool.scratch);
	*max_records = 0;
	atomic_store(&pool.last_contact, now);
	atomic_store(&pool.in_use, true);
	errno = saved_errno;
}

static void pass_on(struct buffer *buffer, size_t used)
{
	if (atomic_load(&pool.discarding)) {
		atomic_store(&buffer->taken, false);
		return;
	}
	buffer->batch.records = buffer->bytes;
	buffer->batch.size = used;
	buffer->next_filled = atomic_load(&pool.filled);
	while (!atomic_compare_exchange_weak(&pool.filled, &buffer->next_filled, buffer))
		continue;
	/* A reader that this misses comes by within one flush period. */
	(void)syscall(SYS_futex, pool.futex, FUTEX_WAKE, 1, NULL, NULL, 0);
}

static void count_scratch(size_t used)
{
	struct cupti_record *record = NULL;

	while (pool.cupti->next_record(pool.scratch, used, &record) == CUPTI_OK)
		atomic_fetch_add(&pool.dropped, 1);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is CUPTI's. */
static void on_return(void *context, uint32_t stream, uint8_t *bytes, size_t size, size_t used)
{
	const int saved_errno = errno;
	struct buffer *buffer = atomic_load(&pool.all);

	(void)context;
	(void)stream;
	(void)size;
	atomic_store(&pool.last_contact, process_now());
	/* One that is not ours was lent by a profiler that had the callbacks before us. */
	while (buffer && buffer->bytes != bytes)
		buffer = buffer->next;
	if (buffer)
		pass_on(buffer, used);
	else if (bytes == pool.scratch)
		count_scratch(used);
	errno = saved_errno;
}

int cupti_buffers_register(const struct cupti *cupti, _Atomic uint32_t *futex)
{
	pool.cupti = cupti;
	pool.futex = futex;
	atomic_store(&pool.last_contact, process_now());
	atomic_store(&pool.discarding, false);
	return cupti->register_callbacks(on_request, on_return);
}

bool cupti_buffers_in_use(void)
{
	return atomic_load(&pool.in_use);
}

void cupti_buffers_drain(void (*visit)(void *context, const struct cupti_batch *batch),
			 void *context)
{
	struct buffer *newest = atomic_exchange(&pool.filled, NULL);
	struct buffer *oldest = NULL;

	while (newest) {
		struct buffer *const buffer = newest;

		newest = buffer->next_filled;
		buffer->next_filled = oldest;
		oldest = buffer;
	}
	while (oldest) {
		struct buffer *const buffer = oldest;

		oldest = buffer->next_filled;
		visit(context, &buffer->batch);
		atomic_store(&buffer->taken, false);
	}
}

uint64_t cupti_buffers_held_since(uint64_t now)
{
	uint64_t oldest = now;

	for (struct buffer *buffer = atomic_load(&pool.all); buffer; buffer = buffer->next) {
		const uint64_t opened = __atomic_load_n(&buffer->batch.opened, __ATOMIC_RELAXED);

		if (atomic_load(&buffer->taken) && opened < oldest)
			oldest = opened;
	}
	return oldest;
}

uint64_t cupti_buffers_last_contact(void)
{
	return atomic_load(&pool.last_contact);
}

uint64_t cupti_buffers_take_dropped(void)
{
	return atomic_exchange(&pool.dropped, 0);
}

void cupti_buffers_discard(void)
{
	atomic_store(&pool.discarding, true);
}
