/*
 * Takes the place of kernels.cu where there is no GPU, so that `run` itself can be tested. It also
 * has what workload.c needs beyond the stand-in: events, graphs and memory, as plainly as can be.
 */
#include <cupti_runtime_cbid.h>
#include <stdlib.h>
#include <sys/param.h>

#include "tests/fake_cuda/device.h"
#include "tests/gpu/workload.h"

#define MAX_STREAMS 8
#define MAX_NODES   16

struct CUevent_st {
	int64_t time;
};

/* There is one graph, and it is its own executable. */
static struct fake_kernel nodes[MAX_NODES];
static size_t node_count;
static bool capturing;

/* The events keep time by themselves, as a GPU's do, and do not ask the stand-in for it. */
static int64_t *idle_time(cudaStream_t stream)
{
	static struct {
		cudaStream_t stream;
		int64_t idle_at;
	} clocks[MAX_STREAMS];

	for (size_t i = 0; i < MAX_STREAMS; i++) {
		if (clocks[i].idle_at && clocks[i].stream != stream)
			continue;
		clocks[i].stream = stream;
		clocks[i].idle_at = MAX(clocks[i].idle_at, fake_now());
		return &clocks[i].idle_at;
	}
	abort();
}

cudaError_t workload_launch(enum kernel kernel, cudaStream_t stream, long ns)
{
	static const char *const names[] = { "gate", "timed", "filler" };
	const struct fake_kernel work = { .name = names[kernel], .duration = MAX(ns, 100) };
	const dim3 one = { 1, 1, 1 };

	if (capturing && node_count == MAX_NODES)
		return cudaErrorMemoryAllocation;
	if (capturing) {
		nodes[node_count++] = work;
		return cudaSuccess;
	}
	*idle_time(stream) += work.duration;
	return cudaLaunchKernel(&work, one, one, NULL, 0, stream);
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
	*devPtr = malloc(size);
	return *devPtr ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
	return cudaMalloc(ptr, size);
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
	return cudaMalloc((void **)event, sizeof(**event));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
	event->time = *idle_time(stream);
	return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
	*ms = (float)(end->time - start->time) / 1e6F;
	return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
	(void)stream, (void)mode;
	capturing = true;
	return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph)
{
	(void)stream;
	capturing = false;
	*pGraph = NULL;
	return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
					  unsigned long long flags)
{
	(void)graph, (void)flags;
	*pGraphExec = NULL;
	return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream)
{
	struct fake_event call = fake_call_enter(CUPTI_ACTIVITY_KIND_RUNTIME,
						 CUPTI_RUNTIME_TRACE_CBID_cudaGraphLaunch_v10000);
	CUresult result = CUDA_SUCCESS;

	(void)graphExec;
	for (size_t i = 0; result == CUDA_SUCCESS && i < node_count; i++) {
		const struct fake_event work = { .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
						 .name = nodes[i].name };

		*idle_time(stream) += nodes[i].duration;
		result = fake_enqueue(stream, work, nodes[i].duration);
	}
	return (cudaError_t)fake_call_leave(&call, (int)result);
}
