/*
 * cold_pages FILE PAGES: writes a file and reads it cold through mmap. Prints how many major faults
 * that took, and how often it slept in them.
 *
 * A read may be done before its thread can fall asleep, as when a virtual disk is served on the
 * guest's own CPU. So the file is read again, up to a limit, until half as many reads have slept as
 * it has pages.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define PAGE       4096
#define MAX_PASSES 500

struct tally {
	long faults;
	long sleeps;
};

static struct tally tally_so_far(void)
{
	struct rusage usage;

	MUST(getrusage(RUSAGE_SELF, &usage) == 0);
	return (struct tally){ .faults = usage.ru_majflt, .sleeps = usage.ru_nvcsw };
}

__attribute__((noinline)) static void touch_pages(const volatile char *data, size_t size)
{
	for (size_t offset = 0; offset < size; offset += PAGE)
		MUST(data[offset] == 1);
}

static void read_cold(int fd, size_t size, struct tally *total)
{
	MUST(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);

	char *const data = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	MUST(data != MAP_FAILED && madvise(data, size, MADV_RANDOM) == 0);

	const struct tally before = tally_so_far();

	touch_pages(data, size);

	const struct tally after = tally_so_far();

	total->faults += after.faults - before.faults;
	total->sleeps += after.sleeps - before.sleeps;
	MUST(munmap(data, size) == 0);
}

int main(int argc, char **argv)
{
	const long pages = number_argument(argc, argv, 2);
	const int fd = open(argv[1], O_RDWR | O_CREAT | O_EXCL, 0600);
	struct tally total = { 0 };
	char page[PAGE];

	memset(page, 1, sizeof(page));
	for (long i = 0; i < pages; i++)
		MUST(write(fd, page, PAGE) == PAGE);
	MUST(fsync(fd) == 0);
	for (int pass = 0; pass < MAX_PASSES && total.sleeps < pages / 2; pass++)
		read_cold(fd, (size_t)pages * PAGE, &total);
	printf("%ld %ld\n", total.faults, total.sleeps);
	return 0;
}
