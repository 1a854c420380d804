/* A few functions of the driver API, with NVIDIA's signatures and parameter names. */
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
					 .name = kernel->name };
	struct fake_event call = enter(CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);

	(void)sharedMemBytes, (void)kernelParams, (void)extra;
	if (!gridDimX || !gridDimY || !gridDimZ || !blockDimX || !blockDimY || !blockDimZ)
		return leave(&call, CUDA_ERROR_INVALID_VALUE);
	return leave(&call, fake_enqueue(hStream, work, kernel->duration));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
			   CUstream hStream)
{
	(void)dstDevice, (void)srcHost;
	return transfer(CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoDAsync_v2, hStream,
			(struct fake_event){ .kind = CUPTI_ACTIVITY_KIND_MEMCPY,
					     .copy_kind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
					     .bytes = ByteCount });
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
	(void)dstHost, (void)srcDevice;
	return transfer(CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoHAsync_v2, hStream,
			(struct fake_event){ .kind = CUPTI_ACTIVITY_KIND_MEMCPY,
					     .copy_kind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
					     .bytes = ByteCount });
}

/* A context is its device's number. */
CUresult cuMemcpyPeerAsync(CUdeviceptr dstDevice, CUcontext dstContext, CUdeviceptr srcDevice,
			   CUcontext srcContext, size_t ByteCount, CUstream hStream)
{
	(void)dstDevice, (void)srcDevice, (void)srcContext;
	return transfer(CUPTI_DRIVER_TRACE_CBID_cuMemcpyPeerAsync, hStream,
			(struct fake_event){ .kind = CUPTI_ACTIVITY_KIND_MEMCPY2,
					     .copy_kind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP,
					     .peer_device = (uint32_t)(uintptr_t)dstContext,
					     .bytes = ByteCount });
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream)
{
	(void)dstDevice, (void)uc;
	return transfer(CUPTI_DRIVER_TRACE_CBID_cuMemsetD8Async, hStream,
			(struct fake_event){ .kind = CUPTI_ACTIVITY_KIND_MEMSET, .bytes = N });
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags)
{
	struct fake_event call = enter(CUPTI_DRIVER_TRACE_CBID_cuStreamCreate);

	(void)Flags;
	return leave(&call, fake_create_stream(phStream));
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
