/*
 * Cutting a window out of a flight recorder's files. What comes out is what a recording that began
 * at the window's start would have sent. Both cuts are at seals, so calls are counted exactly.
 * Errors are negative errno.
 */
#ifndef CORRELATE_WINDOW_H
#define CORRELATE_WINDOW_H

#include "correlate/spool.h"
#include "correlate/window_files.h"

#define WINDOW_TO_THE_END UINT64_MAX

/*
 * Visits at least `length` ns up to the seal at `end`, or up to wherever the files end. It sends no
 * RECORD_STOP of its own.
 */
int window_read(const struct window_files *files, uint64_t length, uint64_t end,
		const struct spool_visitor *visitor);

/* Writes to the empty file `output` the head that follows from `head`, or -1, and `segment`. */
int window_fold(int head, int segment, int output);

/* What a spool is told of frames that were damaged before it was written. */
int window_report_damage(const struct record_sink *sink);

#endif
