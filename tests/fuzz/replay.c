/*
 * usage: replay_TARGET FILE..
 *
 * Stands in for libFuzzer's main(), so that past findings are tested with the usual compiler.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const int fd = open(argv[i], O_RDONLY | O_CLOEXEC);
		struct stat status = { 0 };

		fuzz_expect(!fstat(fd, &status), argv[i]);

		const size_t size = (size_t)status.st_size;
		uint8_t *const data = malloc(size);

		fuzz_expect(data && read(fd, data, size) == status.st_size && !close(fd), argv[i]);
		(void)LLVMFuzzerTestOneInput(data, size);
		free(data);
	}
	return 0;
}
