#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>

#include "tests/fake_cuda/fake_cupti.h"
#include "tests/fake_cuda/job.h"

#define LOADED(function) ((__typeof__(function) *)find_in_cupti(#function))

static const dim3 one = { 1, 1, 1 };

static void launch(const struct fake_kernel *kernel, cudaStream_t stream)
{
	expect(cudaLaunchKernel(kernel, one, one, NULL, 0, stream) == cudaSuccess, "launch");
}

void job_every_operation(long unused)
{
	static const struct fake_kernel scale = { "_Z5scaleIfEvPT_i", 2000000 };
	static const struct fake_kernel triton = { "triton_add", 300000 };
	cudaStream_t stream;

	(void)unused;
	expect(!cudaStreamCreate(&stream), "stream");
	expect(!cudaMemcpyAsync(NULL, NULL, 4096, cudaMemcpyHostToDevice, stream), "upload");
	expect(!cudaMemsetAsync(NULL, 0, 512, stream), "memset");
	launch(&scale, stream);
	expect(!cuMemcpyPeerAsync(0, NULL, 0, NULL, 1 << 20, stream), "peer copy");
	expect(!cudaMemcpyAsync(NULL, NULL, 64, cudaMemcpyDeviceToHost, stream), "download");
	expect(!cudaStreamSynchronize(stream), "stream sync");

	expect(cudaSetDevice(FAKE_DEVICES) == cudaErrorInvalidDevice, "a device that is not there");
	expect(!cudaSetDevice(1), "second device");
	expect(!cuLaunchKernel((CUfunction)&triton, 7, 6, 5, 32, 4, 2, 1024, NULL, NULL, NULL),
	       "launch");
	expect(!cudaDeviceSynchronize(), "device sync");
}

void job_every_resource(long unused)
{
	CUdeviceptr memory;
	CUmodule module;
	CUstream stream;

	(void)unused;
	expect(!cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, -2), "stream");
	expect(!cuModuleLoadData(&module, ""), "module");
	expect(!cuMemAlloc(&memory, 1 << 20) && !cuMemFree(memory), "memory");
}

void job_graph(long nodes)
{
	static const struct fake_kernel kernel = { "node", 10000000 };
	const struct fake_graph graph = { &kernel, (uint32_t)nodes };

	expect(!cuGraphLaunch((CUgraphExec)&graph, NULL) && !cudaDeviceSynchronize(), "graph");
}

static void *enqueue_orphans(void *count)
{
	const struct fake_event kernel = { .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
					   .name = "orphan" };

	for (long i = 0; i < *(const long *)count; i++)
		expect(!fake_enqueue(NULL, kernel, 1000), "enqueue");
	return NULL;
}

/* On a thread that has made no call, and so has no correlation id. */
void job_orphan_kernels(long count)
{
	pthread_t thread;

	expect(!cuInit(0) && !pthread_create(&thread, NULL, enqueue_orphans, &count) &&
		       !pthread_join(thread, NULL) && !cudaDeviceSynchronize(),
	       "orphans");
}

void job_kernels(long count)
{
	static const struct fake_kernel kernel = { "burst", 100 };

	for (long i = 0; i < count; i++)
		launch(&kernel, NULL);
	expect(!cudaDeviceSynchronize(), "device sync");
}

void job_paced_kernels(long count)
{
	struct fake_kernel kernel = { .duration = 200000 };
	cudaStream_t stream;
	char *name;

	/* Never freed: CUPTI's records point to it. */
	expect(asprintf(&name, "tid %d", gettid()) > 0, "name");
	kernel.name = name;
	expect(!cudaStreamCreate(&stream), "stream");
	for (long i = 0; i < count; i++) {
		nvtxRangePushA(name);
		launch(&kernel, stream);
		expect(!cudaStreamSynchronize(stream), "stream sync");
		nvtxRangePop();
		usleep(700);
	}
}

void job_long_kernel(long ms)
{
	launch(&(struct fake_kernel){ "long", ms * 1000000 }, NULL);
}

void job_profiler(long on)
{
	expect(!(on ? cuProfilerStart() : cuProfilerStop()), "profiler");
}

void job_train(long with_cuda)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	for (bool first = true; poll(&input, 1, 2) == 0; first = false) {
		nvtxRangePushA("train");
		if (with_cuda)
			job_kernels(1);
		nvtxRangePop();
		if (first)
			puts("ready");
	}
}

void job_init(long unused)
{
	CUresult result;

	(void)unused;
	result = cuInit(0);
	printf("cuInit %d\n", result);
}

static void *find_in_cupti(const char *name)
{
	void *const cupti = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD);
	void *const address = cupti ? dlsym(cupti, name) : NULL;

	if (!address)
		errx(1, "the stand-in CUPTI is not loaded");
	return address;
}

void job_until_quiet(long kinds)
{
	const int64_t deadline = fake_now() + 30 * FAKE_NS_PER_S;
	uint64_t (*const enabled_kinds)(void) = LOADED(fake_cupti_enabled_kinds);

	while (enabled_kinds() != (uint64_t)kinds) {
		expect(fake_now() < deadline, "CUPTI going quiet");
		job_paced_kernels(20);
	}
	puts("quiet");
}

void job_until_flushes(long count)
{
	LOADED(fake_cupti_await_flushes)(count);
}

void job_until_delivered(long unused)
{
	(void)unused;
	LOADED(fake_cupti_await_delivery)();
}
