/* The CUDA and NVTX records of an import. */
#ifndef CORRELATE_IMPORT_GPU_H
#define CORRELATE_IMPORT_GPU_H

#include "correlate/import_tasks.h"

void import_gpu_send(struct import *import, const struct import_tasks *tasks);

#endif
