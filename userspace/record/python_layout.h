/* Where each version of CPython keeps what the BPF programs read, in 64-bit builds with a GIL. */
#ifndef USERSPACE_RECORD_PYTHON_LAYOUT_H
#define USERSPACE_RECORD_PYTHON_LAYOUT_H

#include <stdint.h>

#include "bpf/events.h"

#define PYTHON_OLDEST_MINOR 10
#define PYTHON_NEWEST_MINOR 14

/* What an interpreter's file says of it. It is not trusted. */
struct python_build {
	unsigned int minor;
	uint64_t code_size;   /* PyCode_Type.tp_basicsize */
	uint64_t runtime[96]; /* the start of _PyRuntime, which from 3.13 lists offsets */
};

enum python_support {
	PYTHON_SUPPORTED,
	PYTHON_TOO_OLD,
	PYTHON_TOO_NEW,
	PYTHON_FREE_THREADED,
	PYTHON_OTHER_LAYOUT,
};

enum python_support python_layout_find(const struct python_build *build,
				       struct python_layout *layout);

#endif
