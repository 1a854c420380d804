/* Walks one copied stack outwards, and names its frames. */
#ifndef USERSPACE_STACKS_WALK_H
#define USERSPACE_STACKS_WALK_H

#include "userspace/stacks/processes.h"

struct native_result walk_stack(struct process *process, const struct native_capture *capture,
				struct frame *frames, size_t capacity);

#endif
