/* Fills the tables behind syscall_summaries and off_cpu_summaries, for summaries.c. */
#ifndef CORRELATE_WAIT_SUMMARIES_H
#define CORRELATE_WAIT_SUMMARIES_H

#include "correlate/store.h"

void wait_summaries_write(struct store *store);

#endif
