/*
 * Projects NVTX ranges onto the GPU. An operation belongs to each range in which its launch call
 * begins. The time taken is n log n however the ranges nest or overlap, and memory is about 26
 * bytes for each launch, or twice that in a process with several launching threads.
 *
 * It leaves the temporary view range_work. A row stands for `count` ranges with work that agree in
 * process_id, thread_id, name, domain and style, and several rows may agree.
 *
 *   of_process     0 for what their own thread launched, 1 for what all of its process's did
 *   ops, gpu_ns    how many operations, and the sum of their durations
 *   projected_ns   the sum of each range's time from its first operation's start to the last end
 *   durations      those times as in durations.h, if of_process is 0
 */
#ifndef CORRELATE_PROJECTION_H
#define CORRELATE_PROJECTION_H

#include "correlate/period.h"

/* Counts the launches in the window. At most once per connection. Returns 0 or a negative errno. */
int projection_write(sqlite3 *db, struct period window);

#endif
