/*
 * The BPF ring buffers and their draining. libbpf's reader stays on a ring for as long as events
 * keep coming, which starves the others; this one takes what each held when it got there.
 */
#ifndef USERSPACE_RECORD_RINGS_H
#define USERSPACE_RECORD_RINGS_H

#include <stdbool.h>
#include <stddef.h>

#include "correlate/records.h"

struct rings;

/* The size of each CPU's ring, for a budget in bytes over all of them. 0 is the default budget. */
size_t rings_size_for(uint64_t budget);

/* Makes a ring for each online CPU and enters them in the map `by_cpu_fd`. 0 or negative errno. */
int rings_open(int by_cpu_fd, size_t size, int reserve_fd, size_t reserve_size,
	       struct rings **rings);

/* Accepts NULL. */
void rings_close(struct rings *rings);

/* Readable when a ring has reached its fill mark. */
int rings_fd(const struct rings *rings);

/* Returns what the sink does. */
int rings_drain(struct rings *rings, const struct record_sink *sink);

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
