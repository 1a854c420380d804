#include "userspace/record/rings.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "correlate/macros.h"
#include "userspace/record/clock.h"

/* Handing back each event's space would bounce a cache line with the producer. */
#define RELEASE_STRIDE (8U << 10)
/* Another CPU wrote the events, so each line is a miss. This reaches past a short stack. */
#define PREFETCH_DISTANCE 3072
#define CACHE_LINE        64
/* A few thousand events, which take far longer to drain than a thread does to wake. */
#define BUSY_GROUP_SIZE (256U << 10)

struct ring {
	int fd;
	size_t size;
	uint64_t *consumer; /* a page of its own */
	uint64_t *producer; /* a read-only page, followed by the data mapped twice */
	uint64_t drained_until;
};

struct rings {
	int epoll_fd;
	size_t page_size;
	size_t wake_mark;
	size_t count;
	struct ring ring[];
};

static size_t online_cpus(void)
{
	return (size_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

size_t rings_size_for(uint64_t budget, size_t least, size_t most)
{
	const uint64_t share = MIN(budget / online_cpus(), most);
	size_t size = MAX(least, (size_t)getpagesize());

	while (2 * size <= share)
		size *= 2;
	return size;
}

/* Takes over `fd`, which may be a negative errno. */
static int add_ring(struct rings *rings, int fd, size_t size)
{
	/* Edge-triggered, or one event in a ring would keep the recorder awake. */
	struct epoll_event wakeups = { .events = EPOLLIN | EPOLLET };

	if (fd < 0)
		return fd;

	struct ring *const ring = &rings->ring[rings->count++];

	*ring = (struct ring){ .fd = fd, .size = size, .producer = MAP_FAILED };
	ring->consumer = mmap(NULL, rings->page_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (ring->consumer == MAP_FAILED)
		return -errno;
	ring->producer = mmap(NULL, rings->page_size + 2 * size, PROT_READ, MAP_SHARED, fd,
			      (off_t)rings->page_size);
	if (ring->producer == MAP_FAILED || epoll_ctl(rings->epoll_fd, EPOLL_CTL_ADD, fd, &wakeups))
		return -errno;
	return 0;
}

/* A CPU that cannot be taken offline has no such file. */
static bool is_online(unsigned int cpu)
{
	char path[64];

	(void)snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%u/online", cpu);

	FILE *const file = fopen(path, "re");

	if (!file) {
		(void)snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%u", cpu);
		return access(path, F_OK) == 0;
	}

	const bool online = fgetc(file) != '0';

	(void)fclose(file);
	return online;
}

/* A CPU that comes online later shares the last ring made before it. */
static int add_cpu_rings(struct rings *rings, int by_cpu_fd, size_t size, __u32 cpus)
{
	__u32 *const keys = calloc(cpus, sizeof(*keys));
	int *const fds = calloc(cpus, sizeof(*fds));
	int error = keys && fds ? 0 : -ENOMEM;

	for (__u32 cpu = 0; !error && cpu < cpus; cpu++) {
		if (cpu == 0 || is_online(cpu))
			error = add_ring(rings,
					 bpf_map_create(BPF_MAP_TYPE_RINGBUF, "gtrace_ring", 0, 0,
							(__u32)size, NULL),
					 size);
		keys[cpu] = cpu;
		fds[cpu] = rings->ring[rings->count - 1].fd;
	}

	__u32 updated = cpus;

	/* Each update waits for an RCU grace period. Where a batch works, it may wait only once. */
	if (!error && bpf_map_update_batch(by_cpu_fd, keys, fds, &updated, NULL)) {
		for (__u32 cpu = 0; !error && cpu < cpus; cpu++)
			error = bpf_map_update_elem(by_cpu_fd, &keys[cpu], &fds[cpu], BPF_ANY);
	}
	free(keys);
	free(fds);
	return error;
}

static int add_shared_ring(struct rings *rings, const struct ring_plan *plan)
{
	const int fd = fcntl(plan->shared_fd, F_DUPFD_CLOEXEC, 0);

	return add_ring(rings, fd < 0 ? -errno : fd, plan->shared_size);
}

int rings_open(const struct ring_plan *plan, struct rings **rings)
{
	const int cpus = libbpf_num_possible_cpus();

	if (cpus < 0)
		return cpus;

	struct rings *const opened =
		calloc(1, sizeof(*opened) + ((size_t)cpus + 1) * sizeof(struct ring));

	if (!opened)
		return -ENOMEM;
	opened->page_size = (size_t)getpagesize();
	opened->wake_mark = rings_wake_mark(plan->cpu_size);
	opened->epoll_fd = epoll_create1(EPOLL_CLOEXEC);

	int error = opened->epoll_fd < 0 ? -errno : 0;

	if (!error && plan->shared_fd >= 0)
		error = add_shared_ring(opened, plan);
	if (!error && plan->by_cpu_fd >= 0)
		error = add_cpu_rings(opened, plan->by_cpu_fd, plan->cpu_size, (__u32)cpus);
	if (error)
		rings_close(opened);
	else
		*rings = opened;
	return error;
}

void rings_close(struct rings *rings)
{
	if (!rings)
		return;
	for (const struct ring *ring = rings->ring; ring < rings->ring + rings->count; ring++) {
		if (ring->consumer != MAP_FAILED)
			(void)munmap(ring->consumer, rings->page_size);
		if (ring->producer != MAP_FAILED)
			(void)munmap(ring->producer, rings->page_size + 2 * ring->size);
		(void)close(ring->fd);
	}
	if (rings->epoll_fd >= 0)
		(void)close(rings->epoll_fd);
	free(rings);
}

int rings_fd(const struct rings *rings)
{
	return rings->epoll_fd;
}

static int drain(struct ring *ring, size_t page_size, uint64_t now,
		 int (*handle)(void *context, const void *event), void *context)
{
	const char *const data = (const char *)ring->producer + page_size;
	const uint64_t end = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
	uint64_t position = *ring->consumer;
	uint64_t fetched = position;
	int error = 0;

	while (!error && position < end) {
		const uint64_t wanted = MIN(position + PREFETCH_DISTANCE, end);

		for (fetched = MAX(fetched, position); fetched < wanted; fetched += CACHE_LINE)
			__builtin_prefetch(data + (fetched & (ring->size - 1)));

		const void *const header = data + (position & (ring->size - 1));
		const uint32_t word = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
		const uint32_t length = word & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT;

		if (word & BPF_RINGBUF_BUSY_BIT)
			break;
		if (word == length)
			error = handle(context, (const char *)header + BPF_RINGBUF_HDR_SZ);
		position += roundup(BPF_RINGBUF_HDR_SZ + length, 8U);
		if (position - *ring->consumer >= RELEASE_STRIDE)
			__atomic_store_n(ring->consumer, position, __ATOMIC_RELEASE);
	}
	__atomic_store_n(ring->consumer, position, __ATOMIC_RELEASE);
	if (position >= end)
		ring->drained_until = now;
	return error;
}

size_t rings_count(const struct rings *rings)
{
	return rings->count;
}

/* Rounded up, as the first group's shared ring is mostly empty. */
struct ring_group rings_group(struct rings *rings, size_t index, size_t groups)
{
	return (struct ring_group){ rings, (rings->count * index + groups - 1) / groups,
				    (rings->count * (index + 1) + groups - 1) / groups };
}

static uint64_t backlog(const struct ring *ring)
{
	return __atomic_load_n(ring->producer, __ATOMIC_RELAXED) - *ring->consumer;
}

bool rings_group_is_busy(const struct ring_group *group)
{
	uint64_t total = 0;

	for (size_t i = group->first; i < group->end; i++)
		total += backlog(&group->rings->ring[i]);
	return total >= MIN(group->rings->wake_mark, BUSY_GROUP_SIZE);
}

void rings_rearm(struct rings *rings)
{
	struct epoll_event wakeups[64];

	/* Only to reset the edges: every ring is drained anyway. */
	while (epoll_wait(rings->epoll_fd, wakeups, ARRAY_SIZE(wakeups), 0) == ARRAY_SIZE(wakeups))
		continue;
}

int rings_drain_group(const struct ring_group *group,
		      int (*handle)(void *context, const void *event), void *context)
{
	struct rings *const rings = group->rings;
	const uint64_t now = clock_now();
	int error = 0;

	for (size_t i = group->first; !error && i < group->end; i++)
		error = drain(&rings->ring[i], rings->page_size, now, handle, context);
	return error;
}

int rings_drain(struct rings *rings, int (*handle)(void *context, const void *event), void *context)
{
	const struct ring_group all = rings_group(rings, 0, 1);

	rings_rearm(rings);
	return rings_drain_group(&all, handle, context);
}

bool rings_are_busy(const struct rings *rings)
{
	for (const struct ring *ring = rings->ring; ring < rings->ring + rings->count; ring++) {
		if (backlog(ring) >= rings->wake_mark)
			return true;
	}
	return false;
}

uint64_t rings_drained_until(const struct rings *rings)
{
	uint64_t time = UINT64_MAX;

	for (size_t i = 0; i < rings->count; i++)
		time = MIN(time, rings->ring[i].drained_until);
	return time;
}
