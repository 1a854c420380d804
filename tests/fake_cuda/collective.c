#include "tests/fake_cuda/collective.h"

#include <sys/param.h>

#include <cupti_driver_cbid.h>

#define TRANSFER_NS 1000000
/* Shorter than the transfer, so that a rank learns of its kernel's end before that comes. */
#define POLL_NS 500000

static int64_t await_last_start(struct fake_communicator *communicator, uint32_t round)
{
	int64_t last = 0;

	for (int rank = 0; rank < FAKE_DEVICES; rank++) {
		while (communicator->ranks[rank].rounds <= round)
			fake_sleep_until(fake_now() + POLL_NS);
		last = MAX(last, communicator->ranks[rank].started[round % 2]);
	}
	return last;
}

int64_t fake_all_reduce(struct fake_communicator *communicator, int rank)
{
	const uint32_t round = communicator->ranks[rank].rounds;
	struct fake_event kernel = { .kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
				     .name = "ncclDevKernel_AllReduce_Sum_f32_RING_LL",
				     .grid = { 1, 1, 1 },
				     .block = { 1, 1, 1 } };
	struct fake_event call =
		fake_call_enter(CUPTI_ACTIVITY_KIND_DRIVER, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);

	fake_schedule(NULL, &kernel, 0);
	communicator->ranks[rank].started[round % 2] = kernel.start;
	communicator->ranks[rank].rounds++;
	fake_call_leave(&call, CUDA_SUCCESS);

	call = fake_call_enter(CUPTI_ACTIVITY_KIND_DRIVER,
			       CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize);

	const int64_t last_start = await_last_start(communicator, round);

	kernel.end = last_start + TRANSFER_NS;
	fake_prolong(NULL, &kernel);
	fake_call_leave(&call, (int)fake_wait_for_stream(NULL));
	return last_start - kernel.start;
}
