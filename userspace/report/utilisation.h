/*
 * How each GPU's time divides. It leaves the temporary table `utilisation`, with a row for each
 * gpu_id that has chosen operations:
 *
 *   count              of operations
 *   start_ns, end_ns   from the first to the last of them, and of the stretches whose work may be
 *                      missing, within --time
 *   busy_ns            the union of the operations
 *   unknown_ns         what is not busy, and might have been
 */
#ifndef USERSPACE_REPORT_UTILISATION_H
#define USERSPACE_REPORT_UTILISATION_H

#include "userspace/report/table.h"

/* At most once per reader. Returns 0, or a negative errno once it has printed one line. */
int utilisation_prepare(struct reader *reader, const struct table_options *options);

#endif
