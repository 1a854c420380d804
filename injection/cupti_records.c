#include "injection/cupti_records.h"

#include <stdlib.h>
#include <string.h>

static bool finish(struct cupti_message *to, enum protocol_type type, size_t body_size,
		   const char *name)
{
	to->message = (struct message){ type, &to->body, body_size, { 0 }, ring_text(name) };
	return true;
}

static bool convert_device(const struct cupti *cupti, const void *record, struct cupti_message *to)
{
	const struct cupti_device *const device = record;

	(void)cupti;
	/* One that CUDA_VISIBLE_DEVICES hides is not this job's, and would look idle. */
	if (!device->is_visible)
		return false;
	to->body.device = (struct protocol_device){
		.memory = device->memory,
		.device = device->id,
		.multiprocessors = device->multiprocessors,
		.compute_major = device->compute_major,
		.compute_minor = device->compute_minor,
	};
	memcpy(to->body.device.uuid, device->uuid, sizeof(device->uuid));
	/* The name is ours to free only in some versions, so it is left alone. */
	return finish(to, PROTOCOL_DEVICE, sizeof(to->body.device), device->name);
}

static bool convert_context(const struct cupti *cupti, const void *record, struct cupti_message *to)
{
	const struct cupti_context *const context = record;

	(void)cupti;
	to->body.context = (struct protocol_context){ context->context, context->device };
	return finish(to, PROTOCOL_CONTEXT, sizeof(to->body.context), NULL);
}

static bool convert_stream(const struct cupti *cupti, const void *record, struct cupti_message *to)
{
	const struct cupti_stream *const stream = record;

	(void)cupti;
	to->body.stream = (struct protocol_stream){
		.context = stream->context,
		.stream = stream->stream,
		.priority = stream->priority,
		.kind = stream->flags & CUPTI_STREAM_KIND_MASK,
	};
	return finish(to, PROTOCOL_STREAM, sizeof(to->body.stream), NULL);
}

static bool convert_call(const struct cupti *cupti, const void *record, struct cupti_message *to)
{
	const struct cupti_call *const call = record;
	const bool is_driver = call->kind == CUPTI_KIND_DRIVER;
	const char *name = NULL;

	to->body.call = (struct protocol_call){
		.start = call->start,
		.end = call->end,
		.tid = call->thread,
		.correlation = call->correlation,
		.result = call->result,
		.is_driver = is_driver,
	};
	if (cupti->get_callback_name(is_driver ? CUPTI_DOMAIN_DRIVER : CUPTI_DOMAIN_RUNTIME,
				     call->callback_id, &name) != CUPTI_OK)
		name = NULL;
	return finish(to, PROTOCOL_CALL, sizeof(to->body.call), name);
}

static bool convert_kernel(const struct cupti *cupti, const void *record, struct cupti_message *to)
{
	const struct cupti_kernel *const kernel = record;

	(void)cupti;
	to->body.kernel = (struct protocol_kernel){
		.work = {
			.start = kernel->start,
			.end = kernel->end,
			.graph_node = kernel->graph_node,
			.graph = kernel->graph,
			.device = kernel->device,
			.context = kernel->context,
			.stream = kernel->stream,
			.correlation = kernel->correlation,
		},
		.static_shared = kernel->static_shared,
		.dynamic_shared = kernel->dynamic_shared,
		.registers = kernel->registers,
	};
	memcpy(to->body.kernel.grid, kernel->grid, sizeof(kernel->grid));
	memcpy(to->body.kernel.block, kernel->block, sizeof(kernel->block));
	return finish(to, PROTOCOL_KERNEL, sizeof(to->body.kernel), kernel->name);
}

static struct protocol_transfer as_copy(const struct cupti_transfer *transfer, uint32_t graph,
					uint64_t graph_node)
{
	return (struct protocol_transfer){
		.work = {
			.start = transfer->start,
			.end = transfer->end,
			.graph_node = graph_node,
			.graph = graph,
			.device = transfer->device,
			.context = transfer->context,
			.stream = transfer->stream,
			.correlation = transfer->correlation,
		},
		.bytes = transfer->bytes,
		.copy_kind = transfer->copy_kind,
		.source_memory = transfer->source_memory,
		.destination_memory = transfer->destination_memory,
	};
}

static bool convert_copy(const struct cupti *cupti, const void *record, struct cupti_message *to)
{
	const struct cupti_local_transfer *const copy = record;

	(void)cupti;
	to->body.transfer = as_copy(&copy->transfer, copy->graph, copy->graph_node);
	return finish(to, PROTOCOL_MEMCPY, sizeof(to->body.transfer), NULL);
}

static bool convert_peer_copy(const struct cupti *cupti, const void *record,
			      struct cupti_message *to)
{
	const struct cupti_peer_copy *const copy = record;

	(void)cupti;
	to->body.transfer = as_copy(&copy->transfer, copy->graph, copy->graph_node);
	to->body.transfer.work.correlation = copy->correlation;
	return finish(to, PROTOCOL_MEMCPY, sizeof(to->body.transfer), NULL);
}

static bool convert_memset(const struct cupti *cupti, const void *record, struct cupti_message *to)
{
	const struct cupti_local_transfer *const fill = record;

	(void)cupti;
	to->body.transfer = (struct protocol_transfer){
		.work = as_copy(&fill->transfer, fill->graph, fill->graph_node).work,
		.bytes = fill->transfer.bytes,
		.destination_memory = fill->memset_memory,
	};
	return finish(to, PROTOCOL_MEMSET, sizeof(to->body.transfer), NULL);
}

static bool convert_sync(const struct cupti *cupti, const void *record, struct cupti_message *to)
{
	const struct cupti_sync *const sync = record;

	(void)cupti;
	to->body.sync = (struct protocol_sync){
		.start = sync->start,
		.end = sync->end,
		.kind = sync->type,
		.context = sync->context,
		.stream = sync->stream,
		.event = sync->event,
		.correlation = sync->correlation,
	};
	return finish(to, PROTOCOL_SYNC, sizeof(to->body.sync), NULL);
}

static bool convert_overhead(const struct cupti *cupti, const void *record,
			     struct cupti_message *to)
{
	const struct cupti_overhead *const overhead = record;

	to->body.overhead = (struct protocol_overhead){
		.start = overhead->start,
		.end = overhead->end,
		.kind = overhead->overhead_kind,
		.tid = overhead->object_kind == CUPTI_OBJECT_IS_THREAD ? overhead->thread : 0,
	};
	if (cupti->version >= CUPTI_VERSION_12_4)
		free(overhead->details);
	return finish(to, PROTOCOL_OVERHEAD, sizeof(to->body.overhead), NULL);
}

static bool convert_memory(const struct cupti *cupti, const void *record, struct cupti_message *to)
{
	const struct cupti_memory *const change = record;

	(void)cupti;
	to->body.allocation = (struct protocol_allocation){
		.time = change->time,
		.address = change->address,
		.bytes = change->bytes,
		.is_release = change->operation == CUPTI_MEMORY_RELEASE,
		.memory = change->memory,
		.device = change->device,
		.correlation = change->correlation,
	};
	return finish(to, PROTOCOL_ALLOCATION, sizeof(to->body.allocation), NULL);
}

const struct cupti_kind_use cupti_records_kinds[CUPTI_KINDS_USED] = {
	{ CUPTI_KIND_DEVICE, "devices", convert_device, .describes_resource = true },
	{ CUPTI_KIND_CONTEXT, "contexts", convert_context, .describes_resource = true },
	{ CUPTI_KIND_STREAM, "streams", convert_stream, .describes_resource = true },
	{ CUPTI_KIND_RUNTIME, "runtime calls", .convert = convert_call },
	{ CUPTI_KIND_DRIVER, "driver calls", .convert = convert_call },
	/* Earlier versions may deadlock. */
	{ CUPTI_KIND_CONCURRENT_KERNEL, "kernels", convert_kernel,
	  .safe_to_disable_from = CUPTI_VERSION_13_0_U1 },
	{ CUPTI_KIND_MEMCPY, "copies", .convert = convert_copy },
	{ CUPTI_KIND_PEER_MEMCPY, "peer copies", .convert = convert_peer_copy },
	{ CUPTI_KIND_MEMSET, "memsets", .convert = convert_memset },
	{ CUPTI_KIND_SYNC, "synchronisations", .convert = convert_sync },
	{ CUPTI_KIND_OVERHEAD, "its own overhead", .convert = convert_overhead },
	{ CUPTI_KIND_MEMORY, "allocations", convert_memory, .option = PROTOCOL_WANT_ALLOCATIONS },
};

bool cupti_records_convert(const struct cupti *cupti, const struct cupti_record *record,
			   struct cupti_message *to)
{
	for (size_t i = 0; i < CUPTI_KINDS_USED; i++)
		if (cupti_records_kinds[i].kind == record->kind)
			return cupti_records_kinds[i].convert(cupti, record, to);
	/* Any other kind was turned on by somebody else. */
	return false;
}
