/*
 * The bound on the calls that take no time-out: those on files, whose server or disk may be dead,
 * including the ones inside SQLite and the C library. A thread watches the main thread's CPU time.
 * Once that has stood still for a while it says what the thread is waiting in, and after
 * GTRACE_TIMEOUT it ends the process.
 *
 * So any other wait of the main thread must wake once a second. Two are excused: it may wait for
 * whoever reads stdout, and the process is never ended while a child, the user's job, is running.
 */
#ifndef USERSPACE_WATCHDOG_H
#define USERSPACE_WATCHDOG_H

#include <stdint.h>

/* Call it from the main thread. It fails, with a message, only for a bad GTRACE_TIMEOUT. */
int watchdog_start(int failure_status);

/* GTRACE_TIMEOUT in ns, for a wait that must poll and so has to bound itself. */
uint64_t watchdog_limit(void);

/* For when the user is about to set the pace. */
void watchdog_stop(void);

#endif
