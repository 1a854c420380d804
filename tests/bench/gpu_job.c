/*
 * bench_job ranges BURSTS    times NVTX pushes and pops, and pairs of clock reads between them
 * bench_job kernels BURSTS   launches on the stand-in, and times the injection's thread
 * bench_job train STEPS      makes many events in the shape of a training loop
 *
 * The pauses let the recorder empty the rings, because a dropped record would be a cheap one.
 */
#include <glob.h>

#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>

#include "correlate/macros.h"
#include "tests/bench/steps.h"
#include "tests/fake_cuda/device.h"

#define RANGES_IN_BURST  2000
#define KERNELS_IN_BURST 10000
#define LAYERS           1000
#define PAUSE_NS         (15 * MS)
#define FLUSHED_NS       (250 * MS)

static const dim3 one = { 1, 1, 1 };

static void push_and_pop(long bursts)
{
	int64_t clock_cpu = 0;
	int64_t range_cpu = 0;

	for (long burst = 0; burst < bursts; burst++) {
		const int64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		for (int i = 0; i < 2 * RANGES_IN_BURST; i++)
			(void)clock_ns(CLOCK_MONOTONIC);

		const int64_t middle = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		for (int i = 0; i < RANGES_IN_BURST; i++) {
			nvtxRangePushA("forward");
			nvtxRangePop();
		}
		range_cpu += clock_ns(CLOCK_THREAD_CPUTIME_ID) - middle;
		clock_cpu += middle - start;
		sleep_ns(PAUSE_NS);
	}
	MUST(printf("\"count\": %ld, \"range_ns\": %" PRId64 ", \"clock_ns\": %" PRId64 ", ",
		    bursts * RANGES_IN_BURST, range_cpu, clock_cpu) > 0);
}

/* The CPU time of the threads whose names say that they are the injection's, less CUPTI's part. */
static int64_t injection_cpu_ns(void)
{
	int64_t total = 0;
	glob_t found;

	MUST(glob("/proc/self/task/*/comm", 0, NULL, &found) == 0);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const long tid = strtol(found.gl_pathv[i] + strlen("/proc/self/task/"), NULL, 10);
		FILE *const file = fopen(found.gl_pathv[i], "r");
		char name[32];

		MUST(file && fgets(name, sizeof(name), file) && fclose(file) == 0);
		/* The kernel's encoding of a thread's clock, as in pthread_getcpuclockid(). */
		if (strncmp(name, "gtrace-", strlen("gtrace-")) == 0)
			total += clock_ns((clockid_t)(~tid * 8 + 6));
	}
	globfree(&found);
	return total - fake_flush_cpu_ns;
}

static void launch_kernels(long bursts)
{
	static const struct fake_kernel kernel = { "_Z5scaleIfEvPT_i", 100 };
	const int64_t start = injection_cpu_ns();

	for (long burst = 0; burst < bursts; burst++) {
		for (int i = 0; i < KERNELS_IN_BURST; i++)
			MUST(cudaLaunchKernel(&kernel, one, one, NULL, 0, NULL) == cudaSuccess);
		sleep_ns(PAUSE_NS);
	}
	sleep_ns(FLUSHED_NS);
	MUST(printf("\"count\": %ld, \"injection_ns\": %" PRId64 ", ", bursts * KERNELS_IN_BURST,
		    injection_cpu_ns() - start) > 0);
}

/* Each layer is a range with two launches. */
static void pass_through_layers(const char *name, int64_t least_ns)
{
	static const char *const layers[] = { "attention", "linear", "norm" };
	static const char *const kernels[] = { "_Z4gemmIfEvPT_i", "_Z5scaleIfEvPT_i",
					       "_Z3addIfEvPT_i", "softmax", "reduce" };

	nvtxRangePushA(name);
	for (size_t layer = 0; layer < LAYERS; layer++) {
		nvtxRangePushA(layers[layer % ARRAY_SIZE(layers)]);
		for (size_t i = 2 * layer; i < 2 * layer + 2; i++) {
			const struct fake_kernel kernel = { kernels[i % ARRAY_SIZE(kernels)],
							    least_ns + random() % least_ns };

			MUST(cudaLaunchKernel(&kernel, one, one, NULL, 0, NULL) == cudaSuccess);
		}
		nvtxRangePop();
	}
	nvtxRangePop();
}

/* The GPU waits for each launch of the forward pass, and those of the backward pass queue up. */
static void train(long steps)
{
	for (long step = 0; step < steps; step++) {
		nvtxRangePushA("step");
		pass_through_layers("forward", 50);
		pass_through_layers("backward", 4000);
		MUST(cudaDeviceSynchronize() == cudaSuccess);
		nvtxRangePop();
		sleep_ns(PAUSE_NS);
	}
	MUST(printf("\"count\": %ld, \"ranges\": %ld, ", steps * 4 * LAYERS,
		    steps * (2 * LAYERS + 3)) > 0);
}

int main(int argc, char **argv)
{
	const long bursts = number_argument(argc, argv, 2);

	if (strcmp(argv[1], "train") == 0)
		return take_steps(train, bursts);
	return take_steps(strcmp(argv[1], "ranges") == 0 ? push_and_pop : launch_kernels, bursts);
}
