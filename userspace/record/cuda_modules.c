#include "userspace/record/cuda_modules.h"

#include <string.h>

static bool is_library(const char *path, const char *name)
{
	return path && strncmp(basename(path), name, strlen(name)) == 0;
}

int cuda_modules_mapped(const struct record_sink *sink, uint64_t process,
			const struct native_mapping *mapping)
{
	if (!is_library(mapping->path, "libcuda.so"))
		return 0;
	return record_put(sink, &(struct record){ RECORD_CUDA_DRIVER, .cuda_driver = { process } });
}

struct search {
	const struct record_sink *sink;
	uint64_t process;
	int error;
};

static bool visit(void *context, const struct native_mapping *mapping)
{
	struct search *const search = context;

	search->error = cuda_modules_mapped(search->sink, search->process, mapping);
	return !search->error;
}

int cuda_modules_found(const struct record_sink *sink, uint64_t process, struct native *native)
{
	struct search search = { .sink = sink, .process = process };

	native_each_mapping(native, process, visit, &search);
	return search.error;
}

size_t cuda_modules_tracer_frames(const struct frame *frames, size_t count)
{
	size_t own = 0;

	/* The first is the C library's syscall(). */
	for (size_t i = 0; i < count && i <= own + 1; i++) {
		if (is_library(frames[i].module, "libgtrace-inject.so") ||
		    is_library(frames[i].module, "libcupti.so"))
			own = i + 1;
	}
	return own;
}
