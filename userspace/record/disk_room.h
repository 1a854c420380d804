/* The free space that a recording leaves alone, since a full disk would harm the job. */
#ifndef USERSPACE_RECORD_DISK_ROOM_H
#define USERSPACE_RECORD_DISK_ROOM_H

#include <stdbool.h>
#include <stdint.h>

#include "userspace/trace_file.h"

#define MEGABYTE (1024.0 * 1024.0)

/* The default, for the file system that holds `fd`. */
uint64_t disk_room_reserve(int fd);

/* What may still be written there. Storage that does not tell has room for anything. */
uint64_t disk_room_left(int fd, uint64_t reserve);

/* Whether the trace of `size` bytes of spool is likely to fit beside it. If not, it says so. */
bool disk_room_allows_converting(const struct trace_file *spool, uint64_t size, uint64_t reserve);

#endif
