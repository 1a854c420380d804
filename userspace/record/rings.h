/*
 * The BPF ring buffers and their draining. libbpf's reader stays on a ring for as long as events
 * keep coming, which starves the others; this one takes what each held when it got there.
 */
#ifndef USERSPACE_RECORD_RINGS_H
#define USERSPACE_RECORD_RINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct rings;

/* A descriptor of -1 leaves that part out. */
struct ring_plan {
	int by_cpu_fd; /* a map to fill with a new ring for each online CPU */
	size_t cpu_size;
	int shared_fd; /* a ring that exists already */
	size_t shared_size;
};

/* The size of each CPU's ring: its share of the budget as a power of two, within the limits. */
size_t rings_size_for(uint64_t budget, size_t least, size_t most);

/* Returns 0 or a negative errno. */
int rings_open(const struct ring_plan *plan, struct rings **rings);

/* Accepts NULL. */
void rings_close(struct rings *rings);

/* Readable when a ring has reached its fill mark. */
int rings_fd(const struct rings *rings);

/* Stops at the first error that `handle` returns. */
int rings_drain(struct rings *rings, int (*handle)(void *context, const void *event),
		void *context);

/* Some of the rings. Different threads may drain different groups at the same time. */
struct ring_group {
	struct rings *rings;
	size_t first;
	size_t end;
};

size_t rings_count(const struct rings *rings);

/* One of `groups` parts, each for neighbouring CPUs. The first has the shared ring. */
struct ring_group rings_group(struct rings *rings, size_t index, size_t groups);

/* Whether it holds enough to be worth waking a thread for. */
bool rings_group_is_busy(const struct ring_group *group);

/* rings_drain() in two steps: this makes rings_fd() unreadable, and every group is then drained. */
void rings_rearm(struct rings *rings);
int rings_drain_group(const struct ring_group *group,
		      int (*handle)(void *context, const void *event), void *context);

/* Whether a ring had filled past its mark again by the end of the last drain. */
bool rings_are_busy(const struct rings *rings);

/* Every event reserved before this time has been drained. */
uint64_t rings_drained_until(const struct rings *rings);

/* The fill at which a ring of this size should wake the recorder. */
static inline size_t rings_wake_mark(size_t size)
{
	return size / 4;
}

#endif
