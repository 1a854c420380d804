/* Activity records, written through NVIDIA's own structs. */
#include <string.h>
#include <unistd.h>

#include "tests/fake_cuda/fake_cupti.h"

union any_record {
	CUpti_ActivityAPI call;
	fake_kernel_record kernel;
	CUpti_ActivityMemcpy6 copy;
	CUpti_ActivityMemcpyPtoP4 peer_copy;
	CUpti_ActivityMemset4 memset;
	CUpti_ActivityDevice5 device;
};

/* The members that all work on a stream has, each struct in places of its own. */
#define WORK_MEMBERS(event, start_time, end_time)                        \
	.kind = (event)->kind, .start = (start_time), .end = (end_time), \
	.deviceId = (event)->device, .contextId = (event)->device + 1,   \
	.streamId = (event)->stream, .correlationId = (event)->correlation

size_t fake_record_size(CUpti_ActivityKind kind)
{
	switch (kind) {
	case CUPTI_ACTIVITY_KIND_DRIVER:
	case CUPTI_ACTIVITY_KIND_RUNTIME:
		return sizeof(CUpti_ActivityAPI);
	case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
		return sizeof(fake_kernel_record);
	case CUPTI_ACTIVITY_KIND_MEMCPY:
		return sizeof(CUpti_ActivityMemcpy6);
	case CUPTI_ACTIVITY_KIND_MEMCPY2:
		return sizeof(CUpti_ActivityMemcpyPtoP4);
	case CUPTI_ACTIVITY_KIND_MEMSET:
		return sizeof(CUpti_ActivityMemset4);
	case CUPTI_ACTIVITY_KIND_DEVICE:
		return sizeof(CUpti_ActivityDevice5);
	default:
		return 0;
	}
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

static CUpti_ActivityDevice5 device_record(const struct fake_event *event)
{
	CUpti_ActivityDevice5 record = {
		.kind = event->kind, .id = event->device, .name = event->name, .isCudaVisible = 1
	};

	for (uint32_t i = 0; i < sizeof(record.uuid.bytes); i++)
		record.uuid.bytes[i] = (char)(0xa0 + 0x10 * event->device + i);
	return record;
}

void fake_record_write(uint8_t *to, const struct fake_event *event, int64_t now)
{
	const uint64_t start = event->end <= now ? fake_cupti_time(event->start) : 0;
	const uint64_t end = event->end <= now ? fake_cupti_time(event->end) : 0;
	union any_record record;

	switch (event->kind) {
	case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
		record.kernel = (fake_kernel_record){ WORK_MEMBERS(event, start, end),
						      .name = event->name };
		break;
	case CUPTI_ACTIVITY_KIND_MEMCPY:
		record.copy = (CUpti_ActivityMemcpy6){ WORK_MEMBERS(event, start, end),
						       .copyKind = (uint8_t)event->copy_kind,
						       .bytes = event->bytes };
		break;
	case CUPTI_ACTIVITY_KIND_MEMCPY2:
		record.peer_copy = (CUpti_ActivityMemcpyPtoP4){
			WORK_MEMBERS(event, start, end), .copyKind = (uint8_t)event->copy_kind,
			.bytes = event->bytes, .srcDeviceId = event->device,
			.dstDeviceId = event->peer_device
		};
		break;
	case CUPTI_ACTIVITY_KIND_MEMSET:
		record.memset = (CUpti_ActivityMemset4){ WORK_MEMBERS(event, start, end),
							 .bytes = event->bytes };
		break;
	case CUPTI_ACTIVITY_KIND_DEVICE:
		record.device = device_record(event);
		break;
	default:
		record.call = call_record(event, start, end);
	}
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
