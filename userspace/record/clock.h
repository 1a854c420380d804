/* The clock that BPF programs read: CLOCK_MONOTONIC without any time namespace's offset. */
#ifndef USERSPACE_RECORD_CLOCK_H
#define USERSPACE_RECORD_CLOCK_H

#include <stdint.h>

#define NS_PER_MS 1000000ULL
#define NS_PER_S  1000000000ULL

uint64_t clock_now(void);

/* ns since 1970. */
uint64_t clock_wall(void);

/* ns on the clock that /proc gives start times by. */
uint64_t clock_since_boot(void);

/* The CPU time of the calling thread. */
uint64_t clock_thread_cpu(void);

#endif
