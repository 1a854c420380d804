/* Every reason that the GPU collector can give for missing data. */
#ifndef USERSPACE_RECORD_GPU_DIAGNOSTICS_H
#define USERSPACE_RECORD_GPU_DIAGNOSTICS_H

#include "correlate/records.h"

enum gpu_problem {
	GPU_INJECTION_MISSING,
	GPU_CUDA_INJECTION_TAKEN,
	GPU_NVTX_INJECTION_TAKEN,
	GPU_RENDEZVOUS_FAILED,
	GPU_CLIENT_FAILED,
	GPU_PROTOCOL_MISMATCH,
	GPU_RING_CORRUPT,
	GPU_CUPTI_MISSING,
	GPU_CUPTI_FAILED,
	GPU_CUPTI_TAKEN,
	GPU_CUPTI_PARTIAL,
	GPU_CUPTI_STOPPED,
	GPU_CUPTI_UNTESTED,
	GPU_CUPTI_INHERITED,
	GPU_CUPTI_DISPLACED,
	GPU_CUPTI_WSL,
	GPU_CUPTI_WOKEN,
	GPU_CUPTI_HUNG,
	GPU_FLUSH_LATE,
	GPU_WRITER_STUCK,
	GPU_CUPTI_TORN,
	GPU_CUPTI_LOST,
	GPU_CUDA_LOST,
	GPU_NVTX_LOST,
};

/* All but the problem may be left zero. */
struct gpu_diagnostic {
	enum gpu_problem problem;
	const char *detail; /* any bytes */
	uint64_t client;
	uint64_t start;
	uint64_t end;
	uint64_t count;
};

int gpu_diagnostics_put(const struct record_sink *sink, struct gpu_diagnostic diagnostic);

/* A sink for when no trace can hold them: it prints warnings and errors, each problem once. */
struct gpu_diagnostics_printer {
	uint64_t printed;
};

struct record_sink gpu_diagnostics_printer_sink(struct gpu_diagnostics_printer *printer);

#endif
