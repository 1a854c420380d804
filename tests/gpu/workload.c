/*
 * usage: workload SCENARIO AMOUNT
 *
 * CUDA programs that print, as JSON, what a trace of them must hold: `kernels`, `copies` and
 * `memsets` are counts, and `event_ns` has what CUDA's events measured around each launch of
 * `timed`, in the order of the launches.
 */
#include "tests/gpu/workload.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define US          1000L
#define MS          1000000L
#define SECOND      1000000000L
#define STREAMS     4
#define GRAPH_NODES 10
#define MAX_TIMED   400
#define COPY_BYTES  (1 << 20)
/* Long enough for the host to queue all the timed work, which then runs with no waits between. */
#define GATE_NS (100 * MS)

#define check(call) check_result(call, #call)

static long launched;
static size_t timed_count;
static cudaEvent_t events[MAX_TIMED][2];

static void check_result(cudaError_t result, const char *call)
{
	if (result != cudaSuccess)
		errx(EXIT_FAILURE, "%s: CUDA error %d", call, (int)result);
}

static long now(void)
{
	struct timespec time;

	if (clock_gettime(CLOCK_MONOTONIC, &time))
		err(EXIT_FAILURE, "clock_gettime");
	return time.tv_sec * SECOND + time.tv_nsec;
}

static void launch(enum kernel kernel, cudaStream_t stream, long ns)
{
	check(workload_launch(kernel, stream, ns));
	launched++;
}

static void start_timing(cudaStream_t stream)
{
	if (timed_count == MAX_TIMED)
		errx(EXIT_FAILURE, "at most %d launches can be timed", MAX_TIMED);
	check(cudaEventCreate(&events[timed_count][0]));
	check(cudaEventCreate(&events[timed_count][1]));
	check(cudaEventRecord(events[timed_count][0], stream));
}

static void stop_timing(cudaStream_t stream)
{
	check(cudaEventRecord(events[timed_count++][1], stream));
}

static void print_timings(void)
{
	printf("\"event_ns\": [");
	for (size_t i = 0; i < timed_count; i++) {
		float ms;

		check(cudaEventElapsedTime(&ms, events[i][0], events[i][1]));
		printf("%s%.0f", i ? ", " : "", (double)ms * MS);
	}
	printf("], ");
}

/* Each stream copies in, clears, runs kernels of several lengths and copies out. */
static void on_streams(long kernels_each)
{
	cudaStream_t streams[STREAMS];
	char *host, *device;

	check(cudaMallocHost((void **)&host, STREAMS * COPY_BYTES));
	check(cudaMalloc((void **)&device, STREAMS * COPY_BYTES));
	for (int i = 0; i < STREAMS; i++)
		check(cudaStreamCreate(&streams[i]));
	for (long i = 0; i < STREAMS; i++) {
		char *const here = host + i * COPY_BYTES, *const there = device + i * COPY_BYTES;

		launch(KERNEL_GATE, streams[i], GATE_NS);
		check(cudaMemcpyAsync(there, here, COPY_BYTES, cudaMemcpyHostToDevice, streams[i]));
		check(cudaMemsetAsync(there, 0, COPY_BYTES, streams[i]));
		for (long k = 0; k < kernels_each; k++) {
			start_timing(streams[i]);
			launch(KERNEL_TIMED, streams[i], (1 + k % 5) * 400 * US);
			stop_timing(streams[i]);
		}
		check(cudaMemcpyAsync(here, there, COPY_BYTES, cudaMemcpyDeviceToHost, streams[i]));
	}
	check(cudaDeviceSynchronize());
	print_timings();
	printf("\"streams\": %d, \"copies\": %d, \"memsets\": %d, \"bytes_each\": %d, ", STREAMS,
	       2 * STREAMS, STREAMS, COPY_BYTES);
}

static void in_graphs(long launches)
{
	cudaStream_t stream;
	cudaGraph_t graph;
	cudaGraphExec_t executable;

	check(cudaStreamCreate(&stream));
	check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
	for (int node = 0; node < GRAPH_NODES; node++)
		check(workload_launch(KERNEL_TIMED, stream, 200 * US));
	check(cudaStreamEndCapture(stream, &graph));
	check(cudaGraphInstantiateWithFlags(&executable, graph, 0));

	launch(KERNEL_GATE, stream, GATE_NS);
	for (long i = 0; i < launches; i++) {
		start_timing(stream);
		check(cudaGraphLaunch(executable, stream));
		stop_timing(stream);
		launched += GRAPH_NODES;
	}
	check(cudaDeviceSynchronize());
	print_timings();
	printf("\"kernels_per_launch\": %d, ", GRAPH_NODES);
}

/* Empty kernels as fast as they go: the worst case for a tracer. */
static void in_a_burst(long kernels)
{
	/* The first launch also starts CUDA and loads the module. */
	launch(KERNEL_FILLER, NULL, 0);
	check(cudaDeviceSynchronize());

	const long start = now();

	for (long i = 0; i < kernels; i++)
		launch(KERNEL_FILLER, NULL, 0);
	check(cudaDeviceSynchronize());
	printf("\"elapsed_ns\": %ld, ", now() - start);
}

/* Two streams take turns, so that the GPU always has unfinished work. */
static void under_load(long ms)
{
	cudaStream_t streams[2];

	check(cudaStreamCreate(&streams[0]));
	check(cudaStreamCreate(&streams[1]));

	const long start = now();

	for (long turn = 0; now() - start < ms * MS; turn++) {
		check(cudaStreamSynchronize(streams[turn % 2]));
		for (int i = 0; i < 50; i++)
			launch(KERNEL_FILLER, streams[turn % 2], (turn % 2 ? 100 : 170) * US);
	}
	printf("\"load_start_ns\": %ld, \"load_end_ns\": %ld, ", start, now());
	check(cudaDeviceSynchronize());
}

/* Single launches onto an idle GPU, after pauses from 1 ms to 4 s. */
static void with_pauses(long ms)
{
	launch(KERNEL_FILLER, NULL, 0);
	check(cudaDeviceSynchronize());

	const long end = now() + ms * MS;

	for (long i = 0, left; (left = end - now()) > 0; i++) {
		const long pause = MS << (i % 7 * 2);

		/* A shorter pause is as good. */
		(void)usleep((useconds_t)((pause < left ? pause : left) / US));
		launch(KERNEL_TIMED, NULL, 20 * US);
		check(cudaDeviceSynchronize());
	}
}

static void past_tripwires(long kernels)
{
	tripwires_set();
	in_a_burst(kernels);
	tripwires_print();
}

int workload_run(const char *scenario, long amount)
{
	static const struct {
		const char *name;
		void (*run)(long amount);
	} scenarios[] = {
		{ "streams", on_streams }, { "graphs", in_graphs },
		{ "burst", in_a_burst },   { "load", under_load },
		{ "pauses", with_pauses }, { "tripwires", past_tripwires },
	};

	for (size_t i = 0; i < sizeof(scenarios) / sizeof(scenarios[0]); i++) {
		if (strcmp(scenario, scenarios[i].name))
			continue;
		printf("{");
		scenarios[i].run(amount);
		printf("\"kernels\": %ld}\n", launched);
		return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
	}
	errx(2, "unknown scenario %s", scenario);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: workload SCENARIO AMOUNT");
	return workload_run(argv[1], strtol(argv[2], NULL, 10));
}
