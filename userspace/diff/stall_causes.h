/* What `gtrace why` answers under the reader's filter, as rows. */
#ifndef USERSPACE_DIFF_STALL_CAUSES_H
#define USERSPACE_DIFF_STALL_CAUSES_H

#include "userspace/report/reader.h"

/*
 * Makes the temporary table stall_cause (ns, name), with a row for each subject and cause.
 * Returns 0, or a negative errno once it has printed one line.
 */
int stall_causes_find(struct reader *reader);

#endif
