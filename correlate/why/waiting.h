/* Waits: which lead to another thread, and what the others were for. */
#ifndef CORRELATE_WHY_WAITING_H
#define CORRELATE_WHY_WAITING_H

#include "correlate/why/piece.h"

/* `state` is sleeping or blocked, and holds the piece. */
void waiting_judge(struct evidence *evidence, struct piece *piece, const struct span *state);

/* For a thread whose state is not known. False if it was in no call. May shorten the piece. */
bool waiting_judge_call(struct evidence *evidence, struct piece *piece);

/* For a running thread. False unless it was in a long call on a file. May shorten the piece. */
bool waiting_judge_file_call(struct evidence *evidence, struct piece *piece);

/* The stack of a state off the CPU. Its id is 0 if there is none. */
struct span waiting_stack(struct evidence *evidence, int64_t thread, const struct span *state);

/* The file of the major fault that the thread was in at that time, or 0. */
int64_t waiting_faulted_file(struct evidence *evidence, int64_t thread, int64_t time);

#endif
