/*
 * The thread that unwinds stacks. Reading a large library takes long, so it has rings of its own
 * and its own stream in the spool: when it falls behind, stacks are thinned and events are not
 * delayed.
 *
 * Call order: open; start, once the spool has its first frame; finish; close.
 * Errors are negative errno.
 */
#ifndef USERSPACE_RECORD_STACK_WORKER_H
#define USERSPACE_RECORD_STACK_WORKER_H

#include <stdint.h>

#include "userspace/blocked_call.h"
#include "userspace/record/programs.h"

struct stack_worker;

int stack_worker_open(const struct programs *programs, size_t ring_size,
		      struct stack_worker **worker);
int stack_worker_start(struct stack_worker *worker, int spool_fd);

/* From its next stack on, the thread writes to this file, and defines each stack afresh. */
int stack_worker_move(struct stack_worker *worker, int spool_fd);

/* Every stack up to this time is in the spool. */
uint64_t stack_worker_written_until(const struct stack_worker *worker);

/* The error that has stopped the thread, if any. */
int stack_worker_error(const struct stack_worker *worker);

/*
 * Waits for the remaining stacks. Returns -ETIMEDOUT if the thread gets stuck, as on a dead file
 * server. It is then left behind, and `programs` must stay loaded and open for good.
 */
int stack_worker_finish(struct stack_worker *worker, struct blocked_call *stuck_in);

/* Accepts NULL. Not for a worker that was left behind. */
void stack_worker_close(struct stack_worker *worker);

#endif
