/*
 * A scene's own account of what it planted, for the tests to hold `gtrace why` against. It is
 * shared with forked children, and printed as lines of JSON: one for each role and one for each
 * stall.
 */
#ifndef TESTS_STALLS_LEDGER_H
#define TESTS_STALLS_LEDGER_H

#include <stdbool.h>

#include "tests/workloads/workload.h"

struct stall {
	const char *name;
	const char *function;
	int line;
	int64_t start;
	int64_t start_cpu;
	int64_t start_queued;
	bool is_whole;
};

#define STALL_HERE(name) ledger_begin(name, __func__, __LINE__, true)

/* For where the stall is the wait for a CPU, which is booked apart as `queued_ns`. */
#define QUEUE_HERE(name) ledger_begin(name, __func__, __LINE__, false)

#define PLANT_AS(is_whole, name, ...)                                                        \
	do {                                                                                 \
		const struct stall stall = ledger_begin(name, __func__, __LINE__, is_whole); \
		__VA_ARGS__;                                                                 \
		ledger_book(&stall);                                                         \
	} while (0)

/* Runs a statement, and books all its time with this thread, function and line. */
#define PLANT_WHOLE(name, ...) PLANT_AS(true, name, __VA_ARGS__)

/* The same, less any wait for a CPU, which even a real-time thread has now and then. */
#define PLANT(name, ...) PLANT_AS(false, name, __VA_ARGS__)

/*
 * A macro, so that the CPU time falls on the line that uses it. Reading the thread's own clock is a
 * syscall, which is traced at a cost, so the inner loop goes by the wall.
 */
#define BURN(ns)                                                               \
	for (int64_t end = thread_cpu_ns() + (ns), left = (ns); left > 0;      \
	     left = end - thread_cpu_ns())                                     \
		for (const int64_t until = now_ns() + left; now_ns() < until;) \
			for (volatile int turn = 0; turn < 50000; turn++)

static inline int64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline int64_t thread_cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void ledger_open(void);

/* Names the calling thread, in the kernel too. */
void ledger_take_role(const char *name);

/* Only what comes after this time is booked: it is when the GPU runs out of work. */
void ledger_count_from(int64_t time);

struct stall ledger_begin(const char *name, const char *function, int line, bool is_whole);

/* Books a stall that ends now, and returns how long its thread was off the CPU in it. */
int64_t ledger_book(const struct stall *stall);

/* What has been booked under that name so far, by any process. */
int64_t ledger_total(const char *name);

void ledger_print(void);

/* Puts this thread and its children ahead of the machine's other work, if that is allowed. */
bool raise_priority(int level);

#endif
