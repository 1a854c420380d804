/*
 * Fills the temporary table launch_part with a row for each row of the `launches` report. It has
 * `name_id` and `call_name_id` for interned(), `process_id` and `thread_id`, and what spread()
 * gives for each part: `whole_spread`, `call_spread`, `queue_spread` and `run_spread`.
 *
 * Times in a queue hardly ever repeat, so no summary could hold them, and SQL would sort every
 * launch to group them. This keeps 32 bytes for each.
 */
#ifndef USERSPACE_REPORT_LAUNCH_PARTS_H
#define USERSPACE_REPORT_LAUNCH_PARTS_H

#include "userspace/report/table.h"

/* At most once per reader. Returns 0, or a negative errno once it has printed one line. */
int launch_parts_prepare(struct reader *reader, const struct table_options *options);

#endif
