/*
 * The writing side of correlate/window_files.h: begins new segments, and has the old ones folded
 * away by a thread of their own. Errors are negative errno.
 */
#ifndef USERSPACE_RECORD_FLIGHT_SEGMENTS_H
#define USERSPACE_RECORD_FLIGHT_SEGMENTS_H

#include <stdbool.h>
#include <stdint.h>

struct flight_segments;

/* Begins the first segment in the empty `directory`, which stays the caller's. */
int flight_segments_open(int directory, uint64_t length, uint64_t max_size,
			 struct flight_segments **segments);

/* Waits for an expiry that is under way. Accepts NULL. */
void flight_segments_close(struct flight_segments *segments);

/* The one being written. */
int flight_segments_fd(const struct flight_segments *segments);

/* Of all the files. */
uint64_t flight_segments_size(const struct flight_segments *segments);

bool flight_segments_is_full(const struct flight_segments *segments, uint64_t seal);

/* Begins a segment whose first record will be that seal. The last one's descriptor stays open. */
int flight_segments_begin_next(struct flight_segments *segments, uint64_t seal);

/* Call it often. It keeps what a window that ends at `needed_at` needs, if `max_size` allows. */
int flight_segments_expire(struct flight_segments *segments, uint64_t needed_at);

#endif
