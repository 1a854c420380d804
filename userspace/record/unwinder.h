/*
 * Turns the BPF programs' notices and copied stacks into named stacks, and sends those to a sink.
 * The raw bytes go no further. Functions return what the sink does.
 */
#ifndef USERSPACE_RECORD_UNWINDER_H
#define USERSPACE_RECORD_UNWINDER_H

#include "correlate/records.h"
#include "userspace/record/programs.h"

struct unwinder;

/* NULL if memory ran out. */
struct unwinder *unwinder_new(const struct programs *programs, const struct record_sink *sink);
void unwinder_free(struct unwinder *unwinder);

/* A stack comes after all the notices that are older than it. */
int unwinder_put_notice(struct unwinder *unwinder, const void *notice);
int unwinder_put_stack(struct unwinder *unwinder, const void *raw);

/* Stacks and frames that the sink has been sent will be defined again when they next occur. */
void unwinder_forget_stacks(struct unwinder *unwinder);

/* No stack from before `time` will come. Also reports the files that could not be read. */
int unwinder_settle(struct unwinder *unwinder, uint64_t time);

#endif
