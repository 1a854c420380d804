#ifndef TESTS_GPU_WORKLOAD_H
#define TESTS_GPU_WORKLOAD_H

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

/* They differ only in name. */
enum kernel {
	KERNEL_GATE,
	KERNEL_TIMED,
	KERNEL_FILLER
};

/* Launches one thread that spins for `ns`. In kernels.cu. */
cudaError_t workload_launch(enum kernel kernel, cudaStream_t stream, long ns);

/* Runs a scenario, which prints what it did as JSON. Python calls this through ctypes. */
int workload_run(const char *scenario, long amount);

/* Notes from now on which of the driver's exported functions are entered. */
void tripwires_set(void);
void tripwires_print(void);

#ifdef __cplusplus
}
#endif

#endif
