/* cold_pages FILE PAGES: writes a file, reads it cold through mmap, and prints its major faults. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define PAGE 4096

static long major_faults(void)
{
	struct rusage usage;

	MUST(getrusage(RUSAGE_SELF, &usage) == 0);
	return usage.ru_majflt;
}

__attribute__((noinline)) static void touch_pages(const volatile char *data, size_t size)
{
	for (size_t offset = 0; offset < size; offset += PAGE)
		MUST(data[offset] == 1);
}

int main(int argc, char **argv)
{
	const size_t size = (size_t)number_argument(argc, argv, 2) * PAGE;
	const int fd = open(argv[1], O_RDWR | O_CREAT | O_EXCL, 0600);
	char page[PAGE];

	memset(page, 1, sizeof(page));
	for (size_t offset = 0; offset < size; offset += PAGE)
		MUST(write(fd, page, PAGE) == PAGE);
	MUST(fsync(fd) == 0 && posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);

	char *const data = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	MUST(data != MAP_FAILED && madvise(data, size, MADV_RANDOM) == 0);

	const long before = major_faults();

	touch_pages(data, size);
	printf("%ld\n", major_faults() - before);
	return 0;
}
