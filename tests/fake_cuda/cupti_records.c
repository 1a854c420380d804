/* Activity records, written through NVIDIA's own structs. */
#include <string.h>
#include <unistd.h>

#include "tests/fake_cuda/fake_cupti.h"

union any_record {
	CUpti_ActivityAPI call;
	fake_kernel_record kernel;
	fake_copy_record copy;
	CUpti_ActivityMemcpyPtoP4 peer_copy;
	CUpti_ActivityMemset4 memset;
	fake_sync_record sync;
	fake_overhead_record overhead;
	fake_device_record device;
	fake_context_record context;
	CUpti_ActivityStream stream;
	fake_memory_record memory;
};

/* Structs only grow at the end, so an older one begins the newest. The first match holds. */
static const struct stride {
	CUpti_ActivityKind kind;
	uint32_t before_version; /* 0 for any */
	size_t size;
} strides[] = {
	{ CUPTI_ACTIVITY_KIND_DRIVER, 0, sizeof(CUpti_ActivityAPI) },
	{ CUPTI_ACTIVITY_KIND_RUNTIME, 0, sizeof(CUpti_ActivityAPI) },
	{ CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, 130000, sizeof(CUpti_ActivityKernel9) },
	{ CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, 130100, sizeof(CUpti_ActivityKernel10) },
	{ CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, 0, sizeof(fake_kernel_record) },
	{ CUPTI_ACTIVITY_KIND_MEMCPY, 26, sizeof(CUpti_ActivityMemcpy5) },
	{ CUPTI_ACTIVITY_KIND_MEMCPY, 0, sizeof(fake_copy_record) },
	{ CUPTI_ACTIVITY_KIND_MEMCPY2, 0, sizeof(CUpti_ActivityMemcpyPtoP4) },
	{ CUPTI_ACTIVITY_KIND_MEMSET, 0, sizeof(CUpti_ActivityMemset4) },
	{ CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, 26, sizeof(CUpti_ActivitySynchronization) },
	{ CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, 0, sizeof(fake_sync_record) },
	{ CUPTI_ACTIVITY_KIND_OVERHEAD, 22, sizeof(CUpti_ActivityOverhead) },
	{ CUPTI_ACTIVITY_KIND_OVERHEAD, 0, sizeof(fake_overhead_record) },
	{ CUPTI_ACTIVITY_KIND_DEVICE, 20, sizeof(CUpti_ActivityDevice4) },
	{ CUPTI_ACTIVITY_KIND_DEVICE, 0, sizeof(fake_device_record) },
	{ CUPTI_ACTIVITY_KIND_CONTEXT, 22, sizeof(CUpti_ActivityContext) },
	{ CUPTI_ACTIVITY_KIND_CONTEXT, 24, sizeof(CUpti_ActivityContext2) },
	{ CUPTI_ACTIVITY_KIND_CONTEXT, 130100, sizeof(CUpti_ActivityContext3) },
	{ CUPTI_ACTIVITY_KIND_CONTEXT, 0, sizeof(fake_context_record) },
	{ CUPTI_ACTIVITY_KIND_STREAM, 0, sizeof(CUpti_ActivityStream) },
	{ CUPTI_ACTIVITY_KIND_MEMORY2, 24, sizeof(CUpti_ActivityMemory3) },
	{ CUPTI_ACTIVITY_KIND_MEMORY2, 0, sizeof(fake_memory_record) },
};

/* The members that all work on a stream has, each struct in places of its own. */
#define WORK_MEMBERS(event, start_time, end_time)                           \
	.kind = (event)->kind, .start = (start_time), .end = (end_time),    \
	.deviceId = (event)->device, .contextId = (event)->device + 1,      \
	.streamId = (event)->stream, .correlationId = (event)->correlation, \
	.graphId = (event)->graph, .graphNodeId = (event)->graph_node

#define COPY_MEMBERS(event)                                                                  \
	.copyKind = (uint8_t)(event)->copy_kind, .srcKind = (uint8_t)(event)->source_memory, \
	.dstKind = (uint8_t)(event)->destination_memory, .bytes = (event)->bytes

size_t fake_record_size(CUpti_ActivityKind kind)
{
	const uint32_t version = fake_cupti_version();

	for (size_t i = 0; i < sizeof(strides) / sizeof(strides[0]); i++)
		if (strides[i].kind == kind &&
		    (!strides[i].before_version || version < strides[i].before_version))
			return strides[i].size;
	return 0;
}

static CUpti_ActivityAPI call_record(const struct fake_event *event, uint64_t start, uint64_t end)
{
	return (CUpti_ActivityAPI){
		.kind = event->kind,
		.cbid = event->callback_id,
		.start = start,
		.end = end,
		.processId = (uint32_t)getpid(),
		/* By default the real one is part of a pthread_t, which names no task either. */
		.threadId = fake_cupti_uses_system_ids() ? event->thread : ~event->thread,
		.correlationId = event->correlation,
		.returnValue = event->result,
	};
}

static fake_device_record device_record(const struct fake_event *event)
{
	fake_device_record record = {
		.kind = event->kind,
		.id = event->device,
		.name = event->name,
		.isCudaVisible = 1,
		.globalMemorySize = 16ULL << 30,
		.numMultiprocessors = 4,
		.computeCapabilityMajor = 8,
		.computeCapabilityMinor = 6,
	};

	for (uint32_t i = 0; i < sizeof(record.uuid.bytes); i++)
		record.uuid.bytes[i] = (char)(0xa0 + 0x10 * event->device + i);
	return record;
}

static fake_kernel_record kernel_record(const struct fake_event *event, uint64_t start,
					uint64_t end)
{
	return (fake_kernel_record){
		WORK_MEMBERS(event, start, end),
		.name = event->name,
		.gridX = (int32_t)event->grid[0],
		.gridY = (int32_t)event->grid[1],
		.gridZ = (int32_t)event->grid[2],
		.blockX = (int32_t)event->block[0],
		.blockY = (int32_t)event->block[1],
		.blockZ = (int32_t)event->block[2],
		.registersPerThread = FAKE_REGISTERS,
		.staticSharedMemory = FAKE_STATIC_SHARED,
		.dynamicSharedMemory = (int32_t)event->dynamic_shared,
	};
}

/* Returns false for anything but work on a stream, whose times come from the device. */
static bool fill_work(union any_record *record, const struct fake_event *event, uint64_t start,
		      uint64_t end)
{
	const uint64_t skew = end ? (uint64_t)fake_setting("FAKE_CUPTI_SKEW_NS") : 0;

	start += skew;
	end += skew;
	switch (event->kind) {
	case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
		record->kernel = kernel_record(event, start, end);
		return true;
	case CUPTI_ACTIVITY_KIND_MEMCPY:
		record->copy =
			(fake_copy_record){ WORK_MEMBERS(event, start, end), COPY_MEMBERS(event) };
		return true;
	case CUPTI_ACTIVITY_KIND_MEMCPY2:
		record->peer_copy = (CUpti_ActivityMemcpyPtoP4){
			WORK_MEMBERS(event, start, end), COPY_MEMBERS(event),
			.srcDeviceId = event->device, .dstDeviceId = event->peer_device
		};
		return true;
	case CUPTI_ACTIVITY_KIND_MEMSET:
		record->memset = (CUpti_ActivityMemset4){
			WORK_MEMBERS(event, start, end), .bytes = event->bytes,
			.memoryKind = (uint16_t)event->destination_memory
		};
		return true;
	default:
		return false;
	}
}

static void fill_other(union any_record *record, const struct fake_event *event, uint64_t start,
		       uint64_t end)
{
	const uint32_t context = event->device + 1;

	switch (event->kind) {
	case CUPTI_ACTIVITY_KIND_DEVICE:
		record->device = device_record(event);
		break;
	case CUPTI_ACTIVITY_KIND_CONTEXT:
		record->context = (fake_context_record){ .kind = event->kind,
							 .contextId = context,
							 .deviceId = event->device };
		break;
	case CUPTI_ACTIVITY_KIND_STREAM:
		record->stream = (CUpti_ActivityStream){ .kind = event->kind,
							 .contextId = context,
							 .streamId = event->stream,
							 .priority = (uint32_t)event->priority,
							 .flag = event->type };
		break;
	case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
		record->sync =
			(fake_sync_record){ .kind = event->kind,
					    .type = event->type,
					    .start = start,
					    .end = end,
					    .correlationId = event->correlation,
					    .contextId = context,
					    .streamId = event->stream,
					    .cudaEventId = CUPTI_SYNCHRONIZATION_INVALID_VALUE };
		break;
	case CUPTI_ACTIVITY_KIND_OVERHEAD:
		record->overhead =
			(fake_overhead_record){ .kind = event->kind,
						.overheadKind = event->type,
						.objectKind = CUPTI_ACTIVITY_OBJECT_THREAD,
						.objectId.pt = { (uint32_t)getpid(),
								 event->thread },
						.start = start,
						.end = end };
		break;
	case CUPTI_ACTIVITY_KIND_MEMORY2:
		record->memory =
			(fake_memory_record){ .kind = event->kind,
					      .memoryOperationType = event->type,
					      .memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
					      .correlationId = event->correlation,
					      .address = event->address,
					      .bytes = event->bytes,
					      .timestamp = end,
					      .deviceId = event->device };
		break;
	default:
		record->call = call_record(event, start, end);
	}
}

void fake_record_write(uint8_t *to, const struct fake_event *event, int64_t now)
{
	const bool has_times = event->end && event->end <= now;
	const uint64_t start = has_times ? fake_cupti_time(event->start) : 0;
	const uint64_t end = has_times ? fake_cupti_time(event->end) : 0;
	union any_record record;

	if (!fill_work(&record, event, start, end))
		fill_other(&record, event, start, end);
	memcpy(to, &record, fake_record_size(event->kind));
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t validBufferSizeBytes,
				       CUpti_Activity **record)
{
	size_t offset = 0;
	CUpti_Activity *next;

	if (!buffer || !record)
		return CUPTI_ERROR_INVALID_PARAMETER;
	if (*record)
		offset = (size_t)((uint8_t *)*record - buffer) + fake_record_size((*record)->kind);
	if (offset + sizeof(next->kind) > validBufferSizeBytes)
		return CUPTI_ERROR_MAX_LIMIT_REACHED;
	next = (CUpti_Activity *)(buffer + offset);
	if (!fake_record_size(next->kind))
		return CUPTI_ERROR_INVALID_KIND;
	if (offset + fake_record_size(next->kind) > validBufferSizeBytes)
		return CUPTI_ERROR_MAX_LIMIT_REACHED;
	*record = next;
	return CUPTI_SUCCESS;
}
