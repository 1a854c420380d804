#include "userspace/record/gpu_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

struct reader {
	struct protocol_ring ring;
	uint64_t tail;
	uint64_t head; /* at the start of the pass */
};

struct gpu_memory {
	int fd; /* not the job's open file description, so that its lock can be tried */
	struct protocol_memory *shared;
	unsigned int current;
	unsigned int rings_left;
	struct reader readers[PROTOCOL_RINGS];
};

static const uint16_t body_sizes[PROTOCOL_TYPE_LIMIT] = {
	[PROTOCOL_NOTICE] = sizeof(struct protocol_notice),
	[PROTOCOL_CLOCK] = sizeof(struct protocol_clock),
	[PROTOCOL_FLUSHED] = sizeof(struct protocol_flushed),
	[PROTOCOL_DEVICE] = sizeof(struct protocol_device),
	[PROTOCOL_CALL] = sizeof(struct protocol_call),
	[PROTOCOL_KERNEL] = sizeof(struct protocol_kernel),
	[PROTOCOL_MEMCPY] = sizeof(struct protocol_transfer),
	[PROTOCOL_MEMSET] = sizeof(struct protocol_transfer),
	[PROTOCOL_PUSH] = sizeof(struct protocol_range),
	[PROTOCOL_POP] = sizeof(struct protocol_range),
	[PROTOCOL_CONTEXT] = sizeof(struct protocol_context),
	[PROTOCOL_STREAM] = sizeof(struct protocol_stream),
	[PROTOCOL_SYNC] = sizeof(struct protocol_sync),
	[PROTOCOL_OVERHEAD] = sizeof(struct protocol_overhead),
	[PROTOCOL_ALLOCATION] = sizeof(struct protocol_allocation),
	[PROTOCOL_MARK] = sizeof(struct protocol_point),
	[PROTOCOL_START] = sizeof(struct protocol_point),
	[PROTOCOL_END] = sizeof(struct protocol_point),
	[PROTOCOL_THREAD_NAME] = sizeof(struct protocol_point),
	[PROTOCOL_PROFILER_START] = sizeof(struct protocol_point),
	[PROTOCOL_PROFILER_STOP] = sizeof(struct protocol_point),
};

/*
 * A file that can shrink, or one of huge pages, could fault the recorder with SIGBUS. And the
 * recorder must not write, with its privileges, to a file that the job could only read.
 */
static int check_file(int memfd, size_t size)
{
	const int seals = fcntl(memfd, F_GET_SEALS);
	const int flags = fcntl(memfd, F_GETFL);
	struct statfs file_system;
	struct stat file;

	if (seals < 0 || !(seals & F_SEAL_SHRINK) || flags < 0 || (flags & O_ACCMODE) != O_RDWR)
		return -EBADF;
	if (fstatfs(memfd, &file_system) || fstat(memfd, &file))
		return -errno;
	return file_system.f_type == TMPFS_MAGIC && (size_t)file.st_size >= size ? 0 : -EBADF;
}

void gpu_memory_refuse(int memfd)
{
	if (check_file(memfd, sizeof(uint32_t)) == 0) {
		_Atomic uint32_t *const orders =
			mmap(NULL, sizeof(*orders), PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);

		if (orders != MAP_FAILED) {
			protocol_give_order(orders, PROTOCOL_ORDER_QUIET);
			munmap((void *)orders, sizeof(*orders));
		}
	}
	close(memfd);
}

static int map_file(struct gpu_memory *memory, int memfd)
{
	char path[32];
	int err = check_file(memfd, sizeof(*memory->shared));

	if (err)
		return err;
	if (snprintf(path, sizeof(path), "/proc/self/fd/%d", memfd) < 0)
		return -errno;
	/* O_NONBLOCK, since the job could hold a lease on the file. */
	memory->fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
	if (memory->fd < 0)
		return -errno;
	memory->shared = mmap(NULL, sizeof(*memory->shared), PROT_READ | PROT_WRITE, MAP_SHARED,
			      memory->fd, 0);
	if (memory->shared == MAP_FAILED) {
		err = -errno;
		close(memory->fd);
	}
	return err;
}

int gpu_memory_open(int memfd, struct gpu_memory **opened)
{
	struct gpu_memory *const memory = calloc(1, sizeof(*memory));
	const int err = memory ? map_file(memory, memfd) : -ENOMEM;

	if (err) {
		gpu_memory_refuse(memfd);
		free(memory);
		return err;
	}
	close(memfd);
	for (unsigned int i = 0; i < PROTOCOL_RINGS; i++)
		memory->readers[i].ring = protocol_ring(memory->shared, i);
	*opened = memory;
	return 0;
}

static bool take_head(struct reader *reader)
{
	const uint64_t head =
		atomic_load_explicit(&reader->ring.cursors->head, memory_order_acquire);

	if (head - reader->tail > reader->ring.size || head % 8 != 0)
		return false;
	reader->head = head;
	return true;
}

int gpu_memory_start_pass(struct gpu_memory *memory)
{
	atomic_fetch_add_explicit(&memory->shared->heartbeat, 1, memory_order_relaxed);
	for (unsigned int i = 0; i < PROTOCOL_RINGS; i++)
		if (!take_head(&memory->readers[i]))
			return -EBADMSG;
	/* After a pass that was cut short the next ring goes first, so that none is starved. */
	memory->current = memory->rings_left ? (memory->current + 1) % PROTOCOL_RINGS : 0;
	memory->rings_left = PROTOCOL_RINGS;
	return 0;
}

static const unsigned char *copy_text(char *to, const unsigned char *from, size_t length)
{
	memcpy(to, from, length);
	to[length] = '\0';
	return from + length;
}

/* Returns the size of what is at the tail. For a skip, only the type is set. */
static int copy_message(const struct reader *reader, struct gpu_message *message)
{
	const size_t offset = reader->tail & (reader->ring.size - 1);
	const size_t room = reader->ring.size - offset;
	const unsigned char *from = reader->ring.data + offset;
	/* Volatile, so that the compiler cannot fetch a length again after it has been checked. */
	const struct protocol_header header = *(const volatile struct protocol_header *)from;
	const size_t size = header.type == PROTOCOL_SKIP ? room : protocol_message_size(&header);

	if (header.type < PROTOCOL_SKIP || header.type >= PROTOCOL_TYPE_LIMIT ||
	    header.body_size != body_sizes[header.type] ||
	    header.scope_length > PROTOCOL_TEXT_MAX || header.name_length > PROTOCOL_TEXT_MAX ||
	    size > room || size > reader->head - reader->tail)
		return -EBADMSG;

	message->type = header.type;
	if (header.type != PROTOCOL_SKIP) {
		from += sizeof(header);
		memcpy(&message->body, from, header.body_size);
		from = copy_text(message->scope, from + header.body_size, header.scope_length);
		copy_text(message->name, from, header.name_length);
	}
	return (int)size;
}

int gpu_memory_read(struct gpu_memory *memory, struct gpu_message *message)
{
	while (memory->rings_left) {
		struct reader *const reader = &memory->readers[memory->current];
		int size;

		if (reader->tail == reader->head) {
			memory->current = (memory->current + 1) % PROTOCOL_RINGS;
			memory->rings_left--;
			continue;
		}
		size = copy_message(reader, message);
		if (size < 0)
			return size;
		reader->tail += (uint64_t)size;
		atomic_store_explicit(&reader->ring.cursors->tail, reader->tail,
				      memory_order_release);
		if (message->type != PROTOCOL_SKIP)
			return size;
	}
	return 0;
}

void gpu_memory_peek(const struct gpu_memory *memory,
		     void (*visit)(void *context, const struct gpu_message *message), void *context)
{
	struct gpu_message message;

	for (unsigned int i = 0; i < PROTOCOL_RINGS; i++) {
		struct reader reader = memory->readers[i];
		int size;

		if (i == PROTOCOL_RING_ACTIVITY || !take_head(&reader))
			continue;
		for (; reader.tail != reader.head && (size = copy_message(&reader, &message)) > 0;
		     reader.tail += (uint64_t)size)
			if (message.type != PROTOCOL_SKIP)
				visit(context, &message);
	}
}

uint64_t gpu_memory_losses(const struct gpu_memory *memory, enum gpu_loss kind)
{
	struct protocol_memory *const shared = memory->shared;
	uint64_t sum = 0;

	if (kind == GPU_LOSS_CUPTI)
		return atomic_load(&shared->cupti_dropped);
	if (kind == GPU_LOSS_TORN)
		return atomic_load(&shared->cupti_torn);
	if (kind == GPU_LOSS_CUDA)
		return atomic_load(&shared->cursors[PROTOCOL_RING_ACTIVITY].dropped);
	for (unsigned int i = PROTOCOL_RING_COMMON; i < PROTOCOL_RINGS; i++)
		sum += atomic_load(&shared->cursors[i].dropped);
	return sum;
}

bool gpu_memory_cupti_holds_records(const struct gpu_memory *memory)
{
	return atomic_load(&memory->shared->cupti_holds_records) != 0;
}

bool gpu_memory_abandoned(const struct gpu_memory *memory)
{
	return flock(memory->fd, LOCK_SH | LOCK_NB) == 0;
}

void gpu_memory_welcome(struct gpu_memory *memory, uint32_t options)
{
	atomic_store(&memory->shared->welcome, PROTOCOL_WELCOME | options);
	/* An empty order only ends the job's wait. */
	protocol_give_order(&memory->shared->orders, 0);
}

void gpu_memory_order(struct gpu_memory *memory, enum protocol_order order)
{
	protocol_give_order(&memory->shared->orders, order);
}

void gpu_memory_close(struct gpu_memory *memory)
{
	const off_t rings = offsetof(struct protocol_memory, notices);

	if (!memory)
		return;
	gpu_memory_order(memory, PROTOCOL_ORDER_QUIET);
	/* If this fails, a job that runs on keeps the pages until it exits. */
	(void)fallocate(memory->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, rings,
			(off_t)sizeof(*memory->shared) - rings);
	munmap(memory->shared, sizeof(*memory->shared));
	close(memory->fd);
	free(memory);
}
