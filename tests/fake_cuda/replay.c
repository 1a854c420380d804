/*
 * Launches the kernels of another trace on the stand-in, each at its time and for its duration.
 * They come on stdin in order of start, one to a line: "START_NS DURATION_NS STREAM NAME".
 */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/fake_cuda/device.h"
#include "tests/fake_cuda/job.h"

#define STREAMS 256

static int64_t take_number(char **text)
{
	const char *const start = *text;
	const int64_t number = strtoll(start, text, 10);

	expect(*text != start && **text == ' ' && number >= 0, "a number and a space");
	++*text;
	return number;
}

static cudaStream_t stream_of(int64_t number)
{
	static cudaStream_t streams[STREAMS];

	expect(number < STREAMS, "a small stream number");
	if (!streams[number])
		expect(cudaStreamCreate(&streams[number]) == cudaSuccess, "cudaStreamCreate");
	return streams[number];
}

static void launch(char *line, int64_t zero)
{
	const dim3 one = { 1, 1, 1 };
	const int64_t start = take_number(&line);
	const int64_t duration = take_number(&line);
	cudaStream_t stream = stream_of(take_number(&line));
	/* Never freed: as with CUPTI, records point to the name until the process ends. */
	const struct fake_kernel kernel = { strndup(line, strcspn(line, "\n")), duration };

	expect(kernel.name, "memory for a name");
	fake_sleep_until(zero + start);
	expect(cudaLaunchKernel(&kernel, one, one, NULL, 0, stream) == cudaSuccess,
	       "cudaLaunchKernel");
}

int main(void)
{
	char *line = NULL;
	size_t size = 0;

	expect(cudaSetDevice(0) == cudaSuccess, "cudaSetDevice");
	for (const int64_t zero = fake_now(); getline(&line, &size, stdin) > 0;)
		launch(line, zero);
	free(line);
	expect(cudaDeviceSynchronize() == cudaSuccess, "cudaDeviceSynchronize");
	return 0;
}
