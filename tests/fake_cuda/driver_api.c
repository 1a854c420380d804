/* A few functions of the driver API, with NVIDIA's signatures and parameter names. */
#include <stdlib.h>

#include <cupti_driver_cbid.h>

#include "tests/fake_cuda/device.h"

#define BYTES_PER_NS 10

static struct fake_event enter(CUpti_driver_api_trace_cbid id)
{
	return fake_call_enter(CUPTI_ACTIVITY_KIND_DRIVER, id);
}

static CUresult leave(struct fake_event *call, CUresult result)
{
	return (CUresult)fake_call_leave(call, (int)result);
}

static CUresult transfer(CUpti_driver_api_trace_cbid id, CUstream stream, struct fake_event work)
{
	struct fake_event call = enter(id);

	return leave(&call, fake_enqueue(stream, work, 1000 + (int64_t)work.bytes / BYTES_PER_NS));
}

CUresult cuInit(unsigned int Flags)
{
	return Flags ? CUDA_ERROR_INVALID_VALUE : fake_initialise();
}

CUresult cuDriverGetVersion(int *driverVersion)
{
	*driverVersion = CUDA_VERSION;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
	*count = FAKE_DEVICES;
	return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
			unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
			unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
			void **kernelParams, void **extra)
{
	const struct fake_kernel *const kernel = (const struct fake_kernel *)f;
	const struct fake_event work = { .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
					 .name = kernel->name,
					 .grid = { gridDimX, gridDimY, gridDimZ },
					 .block = { blockDimX, blockDimY, blockDimZ },
					 .dynamic_shared = sharedMemBytes };
	struct fake_event call = enter(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);

	(void)kernelParams, (void)extra;
	if (!gridDimX || !gridDimY || !gridDimZ || !blockDimX || !blockDimY || !blockDimZ)
		return leave(&call, CUDA_ERROR_INVALID_VALUE);
	return leave(&call, fake_enqueue(hStream, work, kernel->duration));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
			   CUstream hStream)
{
	(void)dstDevice, (void)srcHost;
	return transfer(
		CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoDAsync_v2, hStream,
		(struct fake_event){ .kind = CUPTI_ACTIVITY_KIND_MEMCPY,
				     .copy_kind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
				     .source_memory = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE,
				     .destination_memory = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
				     .bytes = ByteCount });
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
	(void)dstHost, (void)srcDevice;
	return transfer(
		CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoHAsync_v2, hStream,
		(struct fake_event){ .kind = CUPTI_ACTIVITY_KIND_MEMCPY,
				     .copy_kind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
				     .source_memory = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
				     .destination_memory = CUPTI_ACTIVITY_MEMORY_KIND_PINNED,
				     .bytes = ByteCount });
}

/* A context is its device's number. */
CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
			   CUcontext srcContext, size_t ByteCount, CUstream hStream)
{
	(void)dstDevice, (void)srcDevice, (void)srcContext;
	return transfer(
		CUPTI_DRIVER_TRACE_CBID_cuMemcpyPeerAsync, hStream,
		(struct fake_event){ .kind = CUPTI_ACTIVITY_KIND_MEMCPY2,
				     .copy_kind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP,
				     .source_memory = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
				     .destination_memory = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
				     .peer_device = (uint32_t)(uintptr_t)dstContext,
				     .bytes = ByteCount });
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream)
{
	(void)dstDevice, (void)uc;
	return transfer(
		CUPTI_DRIVER_TRACE_CBID_cuMemsetD8Async, hStream,
		(struct fake_event){ .kind = CUPTI_ACTIVITY_KIND_MEMSET,
				     .destination_memory = CUPTI_ACTIVITY_MEMORY_KIND_MANAGED,
				     .bytes = N });
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags)
{
	struct fake_event call = enter(CUPTI_DRIVER_TRACE_CBID_cuStreamCreate);

	return leave(&call, fake_create_stream(phStream, Flags, 0));
}

CUresult cuStreamCreateWithPriority(CUstream *phStream, unsigned int flags, int priority)
{
	struct fake_event call = enter(CUPTI_DRIVER_TRACE_CBID_cuStreamCreateWithPriority);

	return leave(&call, fake_create_stream(phStream, flags, priority));
}

CUresult cuStreamSynchronize(CUstream hStream)
{
	struct fake_event call = enter(CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize);

	return leave(&call, fake_wait_for_stream(hStream));
}

CUresult cuCtxSynchronize(void)
{
	struct fake_event call = enter(CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize);

	return leave(&call, fake_wait_for_device());
}

/* A graph's number is that of its nodes. */
CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
	const struct fake_graph *const graph = (const struct fake_graph *)hGraphExec;
	struct fake_event node = { .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
				   .name = graph->kernel->name,
				   .graph = graph->nodes };
	struct fake_event call = enter(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch);

	/* The nodes follow each other at once, even if this thread is held up between them. */
	fake_schedule(hStream, &node, 0);
	for (uint32_t i = 0; i < graph->nodes; i++) {
		node.graph_node = (uint64_t)node.graph << 32 | i;
		node.start = node.end;
		node.end += graph->kernel->duration;
		fake_prolong(hStream, &node);
	}
	return leave(&call, CUDA_SUCCESS);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
	struct fake_event call = enter(CUPTI_DRIVER_TRACE_CBID_cuModuleLoadData);

	*module = (CUmodule)image;
	fake_announce_in_call(
		(struct fake_event){ .kind = CUPTI_ACTIVITY_KIND_OVERHEAD,
				     .type = CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING,
				     .start = call.start,
				     .thread = call.thread });
	return leave(&call, CUDA_SUCCESS);
}

/* Device memory is a cell that holds its size. */
static void announce_memory(CUpti_ActivityMemoryOperationType type, const size_t *cell)
{
	fake_announce_in_call((struct fake_event){ .kind = CUPTI_ACTIVITY_KIND_MEMORY2,
						   .type = type,
						   .address = (uintptr_t)cell,
						   .bytes = *cell });
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
	struct fake_event call = enter(CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2);
	size_t *const cell = malloc(sizeof(*cell));

	if (!cell)
		return leave(&call, CUDA_ERROR_OUT_OF_MEMORY);
	*cell = bytesize;
	*dptr = (uintptr_t)cell;
	announce_memory(CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION, cell);
	return leave(&call, CUDA_SUCCESS); /* NOLINT(clang-analyzer-unix.Malloc): it is in *dptr. */
}

CUresult cuMemFree(CUdeviceptr dptr)
{
	struct fake_event call = enter(CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2);
	size_t *const cell = (size_t *)dptr; /* NOLINT(performance-no-int-to-ptr): CUDA's type. */

	announce_memory(CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE, cell);
	free(cell);
	return leave(&call, CUDA_SUCCESS);
}

CUresult cuProfilerStart(void)
{
	struct fake_event call = enter(CUPTI_DRIVER_TRACE_CBID_cuProfilerStart);

	return leave(&call, CUDA_SUCCESS);
}

CUresult cuProfilerStop(void)
{
	struct fake_event call = enter(CUPTI_DRIVER_TRACE_CBID_cuProfilerStop);

	return leave(&call, CUDA_SUCCESS);
}
