/*
 * Projects NVTX ranges onto the GPU. An operation belongs to each range in which its launch call
 * begins. The time taken is n log n however the ranges nest or overlap, and memory is 36 bytes for
 * each range. It leaves three temporary tables:
 *
 *   chosen_range   the rows of nvtx_ranges that the filter chooses, with a `range_id`; none if the
 *                  trace has no GPU operations
 *   thread_work    for each range_id that has any: the `ops` that its own thread launched, the sum
 *                  of their durations `gpu_ns`, and `projected_ns` from first start to last end
 *   process_work   the same for the launches of all threads of its process
 */
#ifndef USERSPACE_REPORT_PROJECTION_H
#define USERSPACE_REPORT_PROJECTION_H

#include "userspace/report/reader.h"

/* At most once per reader. Returns 0, or a negative errno once it has printed one line. */
int projection_prepare(struct reader *reader);

#endif
