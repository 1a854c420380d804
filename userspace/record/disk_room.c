#include "userspace/record/disk_room.h"

#include <sys/statvfs.h>

#include "correlate/macros.h"
#include "userspace/message.h"

#define RESERVE_SHARE 20
#define RESERVE_MIN   (2 << 20)
#define RESERVE_MAX   (256 << 20)

/* A storm of syscalls, which compresses best, gives a trace some 12 times its spool. */
#define TRACE_PER_SPOOL_BYTE 16
#define EMPTY_TRACE_SIZE     (512 << 10)

static bool look_up(int fd, struct statvfs *disk)
{
	return fstatvfs(fd, disk) == 0 && disk->f_blocks;
}

uint64_t disk_room_reserve(int fd)
{
	struct statvfs disk;

	if (!look_up(fd, &disk))
		return 0;
	return MAX(MIN(disk.f_blocks * disk.f_frsize / RESERVE_SHARE, RESERVE_MAX), RESERVE_MIN);
}

uint64_t disk_room_left(int fd, uint64_t reserve)
{
	struct statvfs disk;

	if (!reserve || !look_up(fd, &disk))
		return UINT64_MAX;

	const uint64_t available = disk.f_bavail * disk.f_frsize;

	return available - MIN(reserve, available);
}

bool disk_room_allows_converting(const struct trace_file *spool, uint64_t size, uint64_t reserve)
{
	const uint64_t needed = EMPTY_TRACE_SIZE + size * TRACE_PER_SPOOL_BYTE;

	if (needed <= disk_room_left(spool->fd, reserve))
		return true;
	message_warning(
		"the trace may need %.1fM, which this disk cannot spare, so the recording stays in %s; 'gtrace report -i %s' reads it, and 'gtrace import %s -o FILE' converts it elsewhere",
		(double)needed / MEGABYTE, spool->path, spool->path, spool->path);
	return false;
}
