/* What a process's libraries tell about its use of CUDA, whether or not it loaded the injection. */
#ifndef USERSPACE_RECORD_CUDA_MODULES_H
#define USERSPACE_RECORD_CUDA_MODULES_H

#include "userspace/stacks/native.h"

/* These send RECORD_CUDA_DRIVER if it is due, and return what the sink does. */
int cuda_modules_mapped(const struct record_sink *sink, uint64_t process,
			const struct native_mapping *mapping);
int cuda_modules_found(const struct record_sink *sink, uint64_t process, struct native *native);

/* How many of a CUDA call's innermost frames are only the way from CUPTI to the marker. */
size_t cuda_modules_tracer_frames(const struct frame *frames, size_t count);

#endif
