/* The output of `gtrace script`: a line for each event. */
#ifndef USERSPACE_REPORT_LISTING_H
#define USERSPACE_REPORT_LISTING_H

#include "userspace/report/output.h"
#include "userspace/report/reader.h"

/* Returns 0, or a negative errno once it has printed one line. */
int listing_print(struct reader *reader, struct output *output);

#endif
