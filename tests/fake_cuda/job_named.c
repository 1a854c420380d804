#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>

#include "tests/fake_cuda/device.h"
#include "tests/fake_cuda/job.h"

#define WRITES 20000

/* Enough of them to be sampled. */
static void write_to_file(const char *name)
{
	char *const path = strdup(name);

	expect(path, "memory");
	for (char *slash; (slash = strchr(path, '/'));)
		*slash = '-';

	const int fd = creat(path, 0600);

	for (int i = 0; i < WRITES; i++)
		expect(write(fd, "", 1) == 1, "write");
	expect(close(fd) == 0, "close");
	free(path);
}

void job_named(long unused)
{
	const char *const name = getenv("JOB_NAME");
	const struct fake_kernel kernel = { name, 2000000 };
	const dim3 one = { 1, 1, 1 };

	(void)unused;
	if (!name)
		errx(2, "JOB_NAME is not set");
	expect(prctl(PR_SET_NAME, name) == 0, "prctl");
	nvtxNameOsThreadA((uint32_t)gettid(), name);
	nvtxRangePushA(name);
	nvtxMarkA(name);
	for (int i = 0; i < 2; i++) {
		expect(!cudaLaunchKernel(&kernel, one, one, NULL, 0, NULL) &&
			       !cudaDeviceSynchronize(),
		       "launch");
		write_to_file(name);
	}
	nvtxRangePop();
}
