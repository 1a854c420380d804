#include "userspace/stacks/pinned_file.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

#include "correlate/macros.h"

#define DESCRIPTORS_MIN    8
#define DESCRIPTORS_MAX    2048
#define SNAPSHOT_SIZE_MAX  (8 << 20)
#define SNAPSHOTS_SIZE_MAX (32 << 20)
#define SNAPSHOT_AGE_MAX_S (24 * 3600)

struct pinned_file {
	struct file_pool *pool;
	struct file_source source;
	int fd;
	bool in_memory;
	TAILQ_ENTRY(pinned_file) link; /* while it is open and not in memory */
	char path[];
};

struct file_pool {
	TAILQ_HEAD(, pinned_file) on_disk; /* the longest unused first */
	size_t descriptors;
	size_t descriptors_max;
	size_t snapshots;
	uint64_t snapshots_size;
};

struct file_pool *file_pool_new(void)
{
	struct file_pool *const pool = calloc(1, sizeof(*pool));
	struct rlimit limit;

	if (!pool)
		return NULL;
	TAILQ_INIT(&pool->on_disk);
	pool->descriptors_max = DESCRIPTORS_MIN;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur / 3 > DESCRIPTORS_MIN)
		pool->descriptors_max = MIN(limit.rlim_cur / 3, DESCRIPTORS_MAX);
	return pool;
}

void file_pool_free(struct file_pool *pool)
{
	free(pool);
}

static void give_up_descriptor(struct pinned_file *file)
{
	struct file_pool *const pool = file->pool;

	if (file->fd < 0)
		return;
	if (file->in_memory) {
		pool->snapshots--;
		pool->snapshots_size -= file->source.identity.size;
	} else {
		TAILQ_REMOVE(&pool->on_disk, file, link);
	}
	pool->descriptors--;
	close(file->fd);
	file->fd = -1;
}

static void take_descriptor(struct pinned_file *file, int fd, bool in_memory)
{
	struct file_pool *const pool = file->pool;

	if (pool->descriptors >= pool->descriptors_max && !TAILQ_EMPTY(&pool->on_disk))
		give_up_descriptor(TAILQ_FIRST(&pool->on_disk));
	pool->descriptors++;
	file->fd = fd;
	file->in_memory = in_memory;
	if (in_memory) {
		pool->snapshots++;
		pool->snapshots_size += file->source.identity.size;
	} else {
		TAILQ_INSERT_TAIL(&pool->on_disk, file, link);
	}
}

/* The mapping leads even to a deleted file, and the root into another mount namespace. */
static int open_source(const struct file_source *source)
{
	char path[PATH_MAX];
	int fd = -ENOENT;

	if (source->pid && source->end &&
	    snprintf(path, sizeof(path), "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, source->pid,
		     source->start, source->end) < (int)sizeof(path))
		fd = file_access_open(path, source->rights, &source->identity);
	if (fd < 0 && source->pid &&
	    snprintf(path, sizeof(path), "/proc/%d/root%s", source->pid, source->path) <
		    (int)sizeof(path))
		fd = file_access_open(path, source->rights, &source->identity);
	return fd < 0 ? file_access_open(source->path, source->rights, &source->identity) : fd;
}

static struct pinned_file *new_file(struct file_pool *pool, const struct file_source *source)
{
	const size_t path_size = strlen(source->path) + 1;
	struct pinned_file *const file = malloc(sizeof(*file) + path_size);

	if (!file)
		return NULL;
	*file = (struct pinned_file){ .pool = pool, .source = *source, .fd = -1 };
	file->source.path = memcpy(file->path, source->path, path_size);
	return file;
}

struct pinned_file *pinned_file_open(struct file_pool *pool, const struct file_source *source)
{
	struct pinned_file *const file = new_file(pool, source);

	if (!file || pinned_file_descriptor(file) >= 0)
		return file;
	free(file);
	return NULL;
}

/* Even a file in memory counts against the limit, and passing it raises SIGXFSZ. */
static int new_memory_file(uint64_t size)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) || size > limit.rlim_cur)
		return -1;
	return memfd_create("gtrace-snapshot", MFD_CLOEXEC);
}

struct pinned_file *pinned_file_of_bytes(struct file_pool *pool, const void *bytes, size_t size)
{
	const struct file_source source = { .path = "", .identity.size = size };
	const int fd = new_memory_file(size);

	if (fd < 0)
		return NULL;

	struct pinned_file *const file =
		write(fd, bytes, size) == (ssize_t)size ? new_file(pool, &source) : NULL;

	if (file)
		take_descriptor(file, fd, true);
	else
		close(fd);
	return file;
}

void pinned_file_close(struct pinned_file *file)
{
	if (!file)
		return;
	give_up_descriptor(file);
	free(file);
}

static bool deserves_snapshot(const struct pinned_file *file)
{
	const struct file_identity *const identity = &file->source.identity;
	const struct file_pool *const pool = file->pool;

	return file->fd >= 0 && !file->in_memory && identity->size <= SNAPSHOT_SIZE_MAX &&
	       time(NULL) - (time_t)(identity->modified / 1000000000) < SNAPSHOT_AGE_MAX_S &&
	       pool->snapshots_size + identity->size <= SNAPSHOTS_SIZE_MAX &&
	       pool->snapshots < pool->descriptors_max / 2;
}

void pinned_file_snapshot(struct pinned_file *file)
{
	const size_t size = file->source.identity.size;
	const int copy = deserves_snapshot(file) ? new_memory_file(size) : -1;
	off_t offset = 0;

	if (copy < 0)
		return;
	if (sendfile(copy, file->fd, &offset, size) != (ssize_t)size || !pinned_file_intact(file)) {
		close(copy);
		return;
	}
	give_up_descriptor(file);
	take_descriptor(file, copy, true);
}

void pinned_file_seen(struct pinned_file *file, const struct file_source *source)
{
	file->source.pid = source->pid;
	file->source.start = source->start;
	file->source.end = source->end;
}

uint64_t pinned_file_size(const struct pinned_file *file)
{
	return file->source.identity.size;
}

int pinned_file_descriptor(struct pinned_file *file)
{
	if (file->fd < 0) {
		const int fd = open_source(&file->source);

		if (fd < 0)
			return fd;
		take_descriptor(file, fd, false);
	} else if (!file->in_memory) {
		TAILQ_REMOVE(&file->pool->on_disk, file, link);
		TAILQ_INSERT_TAIL(&file->pool->on_disk, file, link);
	}
	return file->fd;
}

/* A write sets the time before it changes a byte, so a check after reading is enough. */
bool pinned_file_intact(const struct pinned_file *file)
{
	struct stat status;

	if (file->in_memory)
		return true;
	if (file->fd < 0 || fstat(file->fd, &status))
		return false;

	const struct file_identity now = file_identity_of(&status);

	return now.size == file->source.identity.size &&
	       now.modified == file->source.identity.modified;
}

size_t pinned_file_read(struct pinned_file *file, uint64_t offset, void *bytes, size_t size)
{
	const int fd = pinned_file_descriptor(file);

	if (fd < 0 || offset >= pinned_file_size(file))
		return 0;

	const ssize_t length = pread(fd, bytes, size, (off_t)offset);

	return length > 0 && pinned_file_intact(file) ? (size_t)length : 0;
}
