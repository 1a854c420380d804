#include "userspace/stacks/native.h"

#include <stdlib.h>

#include "userspace/stacks/walk.h"

#define FORGET_INTERVAL_NS 1000000000

struct native {
	struct modules *modules;
	struct processes *processes;
	uint64_t forgotten;
};

struct native *native_new(void)
{
	struct native *const native = calloc(1, sizeof(*native));

	if (!native)
		return NULL;
	native->modules = modules_new();
	native->processes = processes_new(native->modules);
	if (native->modules && native->processes)
		return native;
	native_free(native);
	return NULL;
}

void native_free(struct native *native)
{
	if (!native)
		return;
	processes_free(native->processes);
	modules_free(native->modules);
	free(native);
}

void native_found(struct native *native, struct native_process process)
{
	struct process *const found = processes_get(native->processes, process);

	if (found)
		process_found(found);
}

void native_forked(struct native *native, uint64_t parent, struct native_process child,
		   uint64_t time)
{
	const struct process *const original = processes_find(native->processes, parent);
	struct process *const copy = processes_get(native->processes, child);

	(void)time; /* changes come in order, so the parent is as it was then */
	if (original && copy)
		process_forked(copy, original);
}

void native_executed(struct native *native, struct native_process process, uint64_t time)
{
	struct process *const changed = processes_get(native->processes, process);

	if (changed)
		process_executed(changed, time);
}

void native_mapped(struct native *native, struct native_process process, uint64_t time,
		   const struct native_mapping *mapping)
{
	struct process *const changed = processes_get(native->processes, process);

	if (changed)
		process_mapped(changed, mapping, time);
}

void native_exited(struct native *native, uint64_t process, uint64_t time)
{
	struct process *const exited = processes_find(native->processes, process);

	if (exited)
		process_exited(exited, time);
}

bool native_knows(const struct native *native, uint64_t process)
{
	return processes_find(native->processes, process);
}

void native_forget(struct native *native, uint64_t time)
{
	if (time - native->forgotten < FORGET_INTERVAL_NS)
		return;
	native->forgotten = time;
	processes_forget(native->processes, time);
	modules_tick(native->modules);
}

struct native_result native_unwind(struct native *native, const struct native_capture *capture,
				   struct frame *frames, size_t capacity)
{
	struct process *const process = processes_get(native->processes, capture->process);

	if (!process)
		return (struct native_result){ 0 };
	modules_trim(native->modules);
	return walk_stack(process, capture, frames, capacity);
}

const char *native_next_unreadable(struct native *native)
{
	return modules_next_unreadable(native->modules);
}

/* `bias` is what the process adds to the image's addresses. */
static struct image *image_mapped_at(const struct native *native, uint64_t key, uint64_t start,
				     uint64_t *bias)
{
	const struct process *const process = processes_find(native->processes, key);
	const struct region *const region =
		process ? address_space_find(process_space(process), start, UINT64_MAX) : NULL;
	struct image *const image = region && region->module ? module_image(region->module) : NULL;
	uint64_t shift;

	if (!image || !image_code_shift(image, region->mapping.offset,
					region->mapping.end - region->mapping.start, &shift))
		return NULL;
	*bias = region->mapping.start - region->mapping.offset - shift;
	return image;
}

bool native_find_export(struct native *native, uint64_t process, uint64_t start, const char *name,
			struct native_symbol *symbol)
{
	uint64_t bias;
	struct image *const image = image_mapped_at(native, process, start, &bias);
	const struct range *const export = image ? image_export(image, name) : NULL;

	if (export)
		*symbol = (struct native_symbol){ export->start + bias, export->size };
	return export;
}

bool native_read_constant(struct native *native, uint64_t process, uint64_t start, uint64_t address,
			  void *bytes, size_t size)
{
	uint64_t bias;
	struct image *const image = image_mapped_at(native, process, start, &bias);

	return image && image_read(image, address - bias, bytes, size);
}

void native_each_mapping(struct native *native, uint64_t process,
			 bool (*visit)(void *context, const struct native_mapping *mapping),
			 void *context)
{
	const struct process *const found = processes_find(native->processes, process);
	const struct region_list *const present = found ? &process_space(found)->present : NULL;

	for (size_t i = 0; present && i < present->count; i++)
		if (!visit(context, &present->regions[i].mapping))
			return;
}
