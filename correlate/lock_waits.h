/*
 * Finds each wait on a futex and who ended it, and leaves them in the temporary view lock_waits. A
 * wait is one call, except that a wait for the GIL includes the calls that timed out before it.
 *
 * A row stands for `count` waits that agree in process_id, thread_id, futex, stack_id, function,
 * name, waker and release_stack_id, and several rows may agree. It has their total `ns`, their
 * `durations` as in durations.h, and how many were `cut` by the window or the recording.
 */
#ifndef CORRELATE_LOCK_WAITS_H
#define CORRELATE_LOCK_WAITS_H

#include "correlate/period.h"

/*
 * `threads` is a query of the ids of those to be read. At most once per connection. Returns 0 or a
 * negative errno.
 */
int lock_waits_write(sqlite3_stmt *threads, struct period window);

#endif
