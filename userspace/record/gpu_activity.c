#include "userspace/record/gpu_activity.h"

#include <string.h>

#include "correlate/macros.h"

#define UUID_TEXT_SIZE sizeof("GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx")

/* In the order of CUpti_ActivityMemcpyKind. */
static const char *const copy_names[] = {
	"memcpy",
	"memcpy Host-to-Device",
	"memcpy Device-to-Host",
	"memcpy Host-to-Array",
	"memcpy Array-to-Host",
	"memcpy Array-to-Array",
	"memcpy Array-to-Device",
	"memcpy Device-to-Array",
	"memcpy Device-to-Device",
	"memcpy Host-to-Host",
	"memcpy Peer-to-Peer",
};

/* In the order of CUpti_ActivityStreamFlag. */
static const char *const stream_kinds[] = { NULL, "default", "non-blocking", "null" };

/* CUpti_ActivityOverheadKind numbers the compiler 1, and the others in its upper half. */
#define OVERHEAD_COMPILER 1
#define OVERHEAD_SHIFT    16

static const char *const overhead_names[] = {
	"[unknown]",           "CUPTI buffer flush",   "CUPTI instrumentation",
	"CUPTI resource",      "module loading",       "lazy function loading",
	"command buffer full", "CUPTI buffer request", "unified memory set-up",
};

/* The neutral enumerations number what they know as CUPTI does, and 0 is unknown. */
static uint64_t known(uint64_t value, uint64_t last)
{
	return value <= last ? value : 0;
}

static const char *format_uuid(const struct protocol_device *device, char text[UUID_TEXT_SIZE])
{
	static const char digits[] = "0123456789abcdef";
	char *next = stpcpy(text, "GPU");

	for (size_t i = 0; i < sizeof(device->uuid); i++) {
		if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10)
			*next++ = '-';
		*next++ = digits[device->uuid[i] / 16];
		*next++ = digits[device->uuid[i] % 16];
	}
	*next = '\0';
	return text;
}

/* The suffix of cudaLaunchKernel_v7000 is CUPTI's, but that of cuMemAlloc_v2 is its own. */
static const char *call_name(char *name)
{
	char *const suffix = strrchr(name, '_');

	if (suffix && suffix[1] == 'v') {
		const size_t digits = strspn(suffix + 2, "0123456789");

		if (digits >= 4 && suffix[2 + digits] == '\0')
			*suffix = '\0';
	}
	return *name ? name : "[unknown]";
}

static struct record_cuda_call translate_call(struct gpu_message *message, uint64_t client)
{
	const struct protocol_call *const call = &message->body.call;

	return (struct record_cuda_call){
		.start = call->start,
		.end = call->end,
		.client = client,
		.own_tid = call->tid,
		.correlation = call->correlation,
		.api = call->is_driver ? CUDA_API_DRIVER : CUDA_API_RUNTIME,
		.name = call_name(message->name),
		.result = call->result,
	};
}

static struct record_gpu_op translate_work(const struct protocol_work *work, uint64_t client)
{
	return (struct record_gpu_op){
		.start = work->start,
		.end = work->end,
		.client = client,
		.device = work->device,
		.context = work->context,
		.stream = work->stream,
		.correlation = work->correlation,
		.graph = work->graph,
		.graph_node = work->graph_node,
	};
}

static struct record_gpu_op translate_kernel(const struct gpu_message *message, uint64_t client)
{
	const struct protocol_kernel *const kernel = &message->body.kernel;
	struct record_gpu_op op = translate_work(&kernel->work, client);

	op.kind = GPU_OP_KERNEL;
	op.name = *message->name ? message->name : "[unknown]";
	for (size_t i = 0; i < ARRAY_SIZE(op.grid); i++) {
		op.grid[i] = kernel->grid[i];
		op.block[i] = kernel->block[i];
	}
	op.registers = kernel->registers;
	op.static_shared = kernel->static_shared;
	op.dynamic_shared = kernel->dynamic_shared;
	return op;
}

static struct record_gpu_op translate_transfer(const struct gpu_message *message, uint64_t client)
{
	const struct protocol_transfer *const transfer = &message->body.transfer;
	const bool is_memset = message->type == PROTOCOL_MEMSET;
	struct record_gpu_op op = translate_work(&transfer->work, client);

	op.kind = is_memset ? GPU_OP_MEMSET : GPU_OP_MEMCPY;
	op.name = is_memset ? "memset"
			    : copy_names[known(transfer->copy_kind, ARRAY_SIZE(copy_names) - 1)];
	op.bytes = transfer->bytes;
	op.source_memory = known(transfer->source_memory, GPU_MEMORY_MANAGED_STATIC);
	op.destination_memory = known(transfer->destination_memory, GPU_MEMORY_MANAGED_STATIC);
	return op;
}

static struct record_gpu_device translate_device(const struct gpu_message *message, uint64_t client,
						 char uuid[UUID_TEXT_SIZE])
{
	const struct protocol_device *const device = &message->body.device;

	return (struct record_gpu_device){
		.client = client,
		.device = device->device,
		.uuid = format_uuid(device, uuid),
		.name = *message->name ? message->name : NULL,
		.memory = device->memory,
		.multiprocessors = device->multiprocessors,
		.compute_major = device->compute_major,
		.compute_minor = device->compute_minor,
	};
}

static struct record_gpu_stream translate_stream(const struct protocol_stream *stream,
						 uint64_t client)
{
	return (struct record_gpu_stream){
		.client = client,
		.context = stream->context,
		.stream = stream->stream,
		.priority = stream->priority,
		.kind = stream_kinds[known(stream->kind, ARRAY_SIZE(stream_kinds) - 1)],
	};
}

static struct record_gpu_sync translate_sync(const struct protocol_sync *sync, uint64_t client)
{
	return (struct record_gpu_sync){
		.start = sync->start,
		.end = sync->end,
		.client = client,
		.kind = known(sync->kind, GPU_SYNC_CONTEXT),
		.context = sync->context,
		.stream = sync->stream,
		.event = sync->event,
		.correlation = sync->correlation,
	};
}

static struct record_gpu_overhead translate_overhead(const struct protocol_overhead *overhead,
						     uint64_t client)
{
	const uint64_t index =
		known(overhead->kind >> OVERHEAD_SHIFT, ARRAY_SIZE(overhead_names) - 1);

	return (struct record_gpu_overhead){
		.start = overhead->start,
		.end = overhead->end,
		.client = client,
		.own_tid = overhead->tid,
		.name = overhead->kind == OVERHEAD_COMPILER ? "driver compiler"
							    : overhead_names[index],
	};
}

static struct record_gpu_allocation translate_allocation(const struct protocol_allocation *change,
							 uint64_t client)
{
	return (struct record_gpu_allocation){
		.time = change->time,
		.client = client,
		.is_release = change->is_release != 0,
		.memory = known(change->memory, GPU_MEMORY_MANAGED_STATIC),
		.device = change->device,
		.address = change->address,
		.bytes = change->bytes,
		.correlation = change->correlation,
	};
}

int gpu_activity_put(struct gpu_message *message, uint64_t client, const struct record_sink *sink)
{
	const union protocol_body *const body = &message->body;
	char uuid[UUID_TEXT_SIZE];
	struct record record;

	switch (message->type) {
	case PROTOCOL_DEVICE:
		record.kind = RECORD_GPU_DEVICE;
		record.gpu_device = translate_device(message, client, uuid);
		break;
	case PROTOCOL_CONTEXT:
		record.kind = RECORD_GPU_CONTEXT;
		record.gpu_context = (struct record_gpu_context){ client, body->context.context,
								  body->context.device };
		break;
	case PROTOCOL_STREAM:
		record.kind = RECORD_GPU_STREAM;
		record.gpu_stream = translate_stream(&body->stream, client);
		break;
	case PROTOCOL_CALL:
		record.kind = RECORD_CUDA_CALL;
		record.cuda_call = translate_call(message, client);
		break;
	case PROTOCOL_KERNEL:
		record.kind = RECORD_GPU_OP;
		record.gpu_op = translate_kernel(message, client);
		break;
	case PROTOCOL_MEMCPY:
	case PROTOCOL_MEMSET:
		record.kind = RECORD_GPU_OP;
		record.gpu_op = translate_transfer(message, client);
		break;
	case PROTOCOL_SYNC:
		record.kind = RECORD_GPU_SYNC;
		record.gpu_sync = translate_sync(&body->sync, client);
		break;
	case PROTOCOL_OVERHEAD:
		record.kind = RECORD_GPU_OVERHEAD;
		record.gpu_overhead = translate_overhead(&body->overhead, client);
		break;
	case PROTOCOL_ALLOCATION:
		record.kind = RECORD_GPU_ALLOCATION;
		record.gpu_allocation = translate_allocation(&body->allocation, client);
		break;
	default:
		return 0;
	}
	return record_put(sink, &record);
}
