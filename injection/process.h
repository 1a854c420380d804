/* What the injection needs to know about the process that it is in. */
#ifndef INJECTION_PROCESS_H
#define INJECTION_PROCESS_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NS_PER_MS 1000000ULL
#define NS_PER_S  1000000000ULL

/* Finds the time namespace's offset. A forked child calls it again: it may be in another one. */
void process_calibrate_clock(void);

/* The kernel's monotonic clock, as BPF programs read it. */
uint64_t process_now(void);

/* Waits while `*futex` is `expected`, for under a second. The caller must look again afterwards. */
void process_wait(_Atomic uint32_t *futex, uint32_t expected, uint64_t timeout);

/* The thread has all signals blocked, so that it takes none that is meant for the job. */
int process_start_thread(pthread_t *thread, void *(*run)(void *unused));

/* Whether its user namespace maps all users, as the first one does. */
bool process_sees_every_user(void);

/* The name of the main thread, or "". */
void process_comm(char *comm, size_t size);

/*
 * Reads an optionally negative decimal after any spaces, and moves `*text` past it. This stands in
 * for strtoll(), which newer glibc headers bind to a symbol that older libraries lack.
 */
int64_t process_parse_number(const char **text);

#endif
