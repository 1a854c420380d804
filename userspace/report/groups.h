/*
 * Temporary views in which a row stands for a group of like events. They read the trace's summaries
 * if it has them and there is no --time. Otherwise each event is a group of its own, so a report
 * has one query for both.
 *
 *   call_groups       of syscalls; of those far outside --time, it may have none
 *   wait_groups       of thread_states off a CPU; likewise
 *   cuda_call_groups  of cuda_calls
 *   op_groups         of gpu_ops, with the thread_id that launched them
 *   range_groups      of nvtx_ranges
 *
 * groups.c lists what tells groups apart. Each view also has these, all of them cut to --time:
 *
 *   in_time             whether any of the group is inside it
 *   count, ns, max_ns   how many events, their total time, and the longest
 *   durations           for spread(); wait_groups has none
 *   cut                 how many of them are unfinished or were cut; likewise
 */
#ifndef USERSPACE_REPORT_GROUPS_H
#define USERSPACE_REPORT_GROUPS_H

#include <sqlite3.h>
#include <stdbool.h>

#include "userspace/report/filter.h"

/* Returns an SQLite result code. */
int groups_define(sqlite3 *db, const struct filter *filter, bool *from_summaries);

#endif
