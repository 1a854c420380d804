/* Disks differ, so each step goes on for a set time, however many reads or writes that takes. */
#include <fcntl.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "tests/stalls/scenes.h"
#include "tests/stalls/stage.h"

/* A host may freeze a guest that keeps its disk busy. Many steps even that out. */
#define DISK_STEPS     (5 * STEPS)
#define PAGE           4096L
#define PAGES_PER_STEP 256
/* Pages that are booked together, since booking makes syscalls. */
#define RUN         32
#define SHARD_BYTES (PAGE * PAGES_PER_STEP * DISK_STEPS)

static sem_t submitted, written;
static const volatile char *next_page;

static int create(const char *path)
{
	const int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);

	MUST(fd >= 0);
	return fd;
}

static OWN_FRAME void write_log(void)
{
	static const char line[] = "loss 0.25\n";
	const int fd = create("train.log");

	for (int step = 0; step < DISK_STEPS; step++) {
		MUST(sem_wait(&submitted) == 0);
		for (const int64_t end = now_ns() + STALL_NS; now_ns() < end;) {
			MUST(write(fd, line, strlen(line)) > 0);
			PLANT_WHOLE("file-io", MUST(fsync(fd) == 0));
		}
		MUST(sem_post(&written) == 0);
	}
}

static OWN_FRAME void log_loss(void)
{
	MUST(sem_post(&submitted) == 0 && sem_wait(&written) == 0);
}

void scene_fsync(int unused)
{
	(void)unused;
	MUST(sem_init(&submitted, 0, 0) == 0 && sem_init(&written, 0, 0) == 0);
	start_thread("logger", write_log);
	train(DISK_STEPS, log_loss, BRIEF_KERNEL_NS);
}

static const char *map_cold_shard(void)
{
	const int fd = create("shard.bin");
	char page[PAGE];

	memset(page, 1, sizeof(page));
	for (long offset = 0; offset < SHARD_BYTES; offset += PAGE)
		MUST(write(fd, page, PAGE) == PAGE);
	MUST(fsync(fd) == 0 && posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);

	char *const shard = mmap(NULL, SHARD_BYTES, PROT_READ, MAP_SHARED, fd, 0);

	MUST(shard != MAP_FAILED && madvise(shard, SHARD_BYTES, MADV_RANDOM) == 0);
	return shard;
}

static OWN_FRAME void read_samples(void)
{
	const int64_t end = now_ns() + STALL_NS;

	for (int i = 0; i < PAGES_PER_STEP && now_ns() < end; i += RUN, next_page += RUN * PAGE)
		PLANT_WHOLE("page-fault", for (int n = 0; n < RUN; n++) MUST(next_page[n * PAGE]));
}

void scene_cold_pages(int unused)
{
	(void)unused;
	next_page = map_cold_shard();
	train(DISK_STEPS, read_samples, BRIEF_KERNEL_NS);
}
