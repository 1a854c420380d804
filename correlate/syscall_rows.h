/*
 * Writes syscalls and their totals. Calls that arrive as rows are added to the totals here, so that
 * those count every call. Memory is held only for threads that are active or inside a call.
 */
#ifndef CORRELATE_SYSCALL_ROWS_H
#define CORRELATE_SYSCALL_ROWS_H

#include "correlate/ids.h"

struct syscall_rows;

struct syscall_rows *syscall_rows_new(struct store *store, struct ids *ids);
void syscall_rows_free(struct syscall_rows *rows);

/* Takes RECORD_SYSCALL, RECORD_SYSCALL_TOTALS and RECORD_WATERMARK. */
void syscall_rows_put(struct syscall_rows *rows, const struct record *record);

/* The records that would have finished the open calls may be missing. */
void syscall_rows_interrupt(struct syscall_rows *rows);

/* Writes the calls still open. Threads' lifetimes must have been written. */
void syscall_rows_finish(struct syscall_rows *rows, int64_t end);

#endif
