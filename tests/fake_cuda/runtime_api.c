/* A few functions of the runtime API, each built on the driver's. They share its library. */
#include <cuda_runtime_api.h>
#include <cupti_runtime_cbid.h>

#include "tests/fake_cuda/device.h"

static struct fake_event enter(CUpti_runtime_api_trace_cbid id)
{
	return fake_call_enter(CUPTI_ACTIVITY_KIND_RUNTIME, id);
}

/* The two APIs number these errors alike. */
static cudaError_t leave(struct fake_event *call, CUresult result)
{
	return (cudaError_t)fake_call_leave(call, (int)result);
}

cudaError_t cudaSetDevice(int device)
{
	struct fake_event call = enter(CUPTI_RUNTIME_TRACE_CBID_cudaSetDevice_v3020);

	return leave(&call, fake_select_device(device));
}

cudaError_t cudaStreamCreate(cudaStream_t *pStream)
{
	struct fake_event call = enter(CUPTI_RUNTIME_TRACE_CBID_cudaStreamCreate_v3020);

	return leave(&call, cuStreamCreate(pStream, 0));
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
			     size_t sharedMem, cudaStream_t stream)
{
	struct fake_event call = enter(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000);

	return leave(&call, cuLaunchKernel((CUfunction)func, gridDim.x, gridDim.y, gridDim.z,
					   blockDim.x, blockDim.y, blockDim.z,
					   (unsigned int)sharedMem, stream, args, NULL));
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
			    cudaStream_t stream)
{
	struct fake_event call = enter(CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyAsync_v3020);

	if (kind == cudaMemcpyHostToDevice)
		return leave(&call, cuMemcpyHtoDAsync((CUdeviceptr)dst, src, count, stream));
	if (kind == cudaMemcpyDeviceToHost)
		return leave(&call, cuMemcpyDtoHAsync(dst, (CUdeviceptr)src, count, stream));
	return leave(&call, CUDA_ERROR_NOT_SUPPORTED);
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
	struct fake_event call = enter(CUPTI_RUNTIME_TRACE_CBID_cudaMemsetAsync_v3020);

	return leave(&call, cuMemsetD8Async((CUdeviceptr)devPtr, (uint8_t)value, count, stream));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
	struct fake_event call = enter(CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_v3020);

	return leave(&call, cuStreamSynchronize(stream));
}

cudaError_t cudaDeviceSynchronize(void)
{
	struct fake_event call = enter(CUPTI_RUNTIME_TRACE_CBID_cudaDeviceSynchronize_v3020);

	return leave(&call, cuCtxSynchronize());
}
