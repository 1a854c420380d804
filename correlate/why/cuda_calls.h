/* Time inside CUDA: launching, copying, or waiting for the GPU. */
#ifndef CORRELATE_WHY_CUDA_CALLS_H
#define CORRELATE_WHY_CUDA_CALLS_H

#include "correlate/why/piece.h"

/* False if the thread was in no CUDA call. May shorten the piece. */
bool cuda_calls_judge(struct evidence *evidence, struct piece *piece);

/* Finds the last call that waited for the GPU, partly in the window. The piece is all of it. */
bool cuda_calls_find_sync(struct evidence *evidence, int64_t thread, struct window window,
			  struct piece *sync);

#endif
