/* What the scenes are built from: a GPU to feed, and helpers at the other end of a pipe. */
#ifndef TESTS_STALLS_STAGE_H
#define TESTS_STALLS_STAGE_H

#include <unistd.h>

#include "tests/stalls/ledger.h"

#define STEPS     20
#define STALL_US  20000
#define STALL_NS  (STALL_US * 1000LL)
#define KERNEL_NS (2 * MS)
/* For scenes that book time off the CPU, of which they cannot tell the part that a kernel hid. */
#define BRIEF_KERNEL_NS 20000

/* Keeps a function's frame and name, for the tests to look for. */
#define OWN_FRAME __attribute__((noinline))

/*
 * A host that takes one CPU away would hold up some threads and let others run ahead, which is a
 * stall that nobody planted. So the trainer and its helpers take turns on one, and it outranks
 * them. This does nothing where real-time priorities are not allowed.
 */
void share_one_cpu(int helpers_level);

/* With no GPU, launches do nothing and all of each stall is booked. */
void stage_open(bool gpu);
void launch(int64_t duration);
void await_gpu(void);

/* Launches a first kernel, and then another after each of `steps` calls of `prepare`. */
void train(int steps, void (*prepare)(void), int64_t kernel_ns);

/* A thread that sleeps in a loop and holds up nothing, until it is joined before a last kernel. */
void start_monitor(void);
void join_monitor(void);

struct channel {
	int read;
	int write;
};

struct channel open_pipe(void);
void send_token(int fd);
void await_token(int fd);

/* Each runs `work` under this name. Processes are to be started before the first launch. */
void start_process(const char *role, void (*work)(void));
void start_thread(const char *role, void (*work)(void));
void reap_processes(void);

#endif
