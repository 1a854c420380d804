/* The device's part of the workload. */
#include "tests/gpu/workload.h"

static __device__ unsigned long long device_now(void)
{
	unsigned long long ns;

	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
	return ns;
}

static __device__ void spin(long ns)
{
	const unsigned long long end = device_now() + ns;

	while (ns && device_now() < end)
		continue;
}

extern "C" __global__ void gate(long ns)
{
	spin(ns);
}

extern "C" __global__ void timed(long ns)
{
	spin(ns);
}

extern "C" __global__ void filler(long ns)
{
	spin(ns);
}

cudaError_t workload_launch(enum kernel kernel, cudaStream_t stream, long ns)
{
	if (kernel == KERNEL_GATE)
		gate<<<1, 1, 0, stream>>>(ns);
	else if (kernel == KERNEL_TIMED)
		timed<<<1, 1, 0, stream>>>(ns);
	else
		filler<<<1, 1, 0, stream>>>(ns);
	return cudaPeekAtLastError();
}
