/*
 * Turns scheduler records into gapless states for each traced thread. Time that the records do not
 * account for is `unknown`, never a guess. Memory is held only for threads that are alive.
 */
#ifndef CORRELATE_THREAD_STATES_H
#define CORRELATE_THREAD_STATES_H

#include "correlate/ids.h"

struct thread_states;

struct thread_states *thread_states_new(struct store *store, struct ids *ids);
void thread_states_free(struct thread_states *states);

/* Takes RECORD_THREAD, _EXIT, _SWITCH, _WAKE, _STATE, _CPU_WAIT and _WATERMARK. */
void thread_states_put(struct thread_states *states, const struct record *record);

/* Records of any thread may be missing since the last watermark. */
void thread_states_interrupt(struct thread_states *states);

void thread_states_finish(struct thread_states *states, int64_t end);

#endif
