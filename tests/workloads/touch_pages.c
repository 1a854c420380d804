/*
 * touch_pages MB ROUNDS [FILE]: touches each page of that much memory, ROUNDS times. It is fresh
 * memory that is written, or the start of FILE, which is read.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

int main(int argc, char **argv)
{
	const size_t size = (size_t)number_argument(argc, argv, 1) << 20;
	const long rounds = number_argument(argc, argv, 2);
	const bool from_file = argc > 3;
	const size_t page = (size_t)getpagesize();
	volatile char *const memory =
		from_file ? mmap(NULL, size, PROT_READ, MAP_SHARED, open(argv[3], O_RDONLY), 0)
			  : mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	MUST(memory != MAP_FAILED);
	for (long round = 0; round < rounds; round++) {
		for (size_t offset = 0; offset < size; offset += page) {
			if (from_file)
				(void)memory[offset];
			else
				memory[offset] = 1;
		}
	}
	return EXIT_SUCCESS;
}
