/*
 * An all-reduce between processes, one on each of the stand-in's GPUs. As with NCCL, a rank's
 * kernel starts when its own stream is free and runs until all ranks' have, and no rank wakes
 * another.
 */
#ifndef TESTS_FAKE_CUDA_COLLECTIVE_H
#define TESTS_FAKE_CUDA_COLLECTIVE_H

#include "tests/fake_cuda/device.h"

/* In memory that the ranks share, zeroed. */
struct fake_communicator {
	_Atomic int joined;
	struct {
		_Atomic uint32_t rounds;
		int64_t started[2]; /* by round: a rank is never more than one ahead */
	} ranks[FAKE_DEVICES];
};

/* Launches the kernel and synchronises its stream. Returns how long it waited for other ranks. */
int64_t fake_all_reduce(struct fake_communicator *communicator, int rank);

#endif
