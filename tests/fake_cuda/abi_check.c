/* The injection declares CUPTI and NVTX itself. This compiles only if NVIDIA's headers agree. */
#include <nvtx3/nvToolsExt.h>

#include "correlate/records.h"
#include "injection/cupti_abi.h"
#include "injection/nvtx_abi.h"
#include "tests/fake_cuda/record_types.h"

#define SAME_VALUE(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours)

#define SAME_MEMBER(ours, our_member, theirs, their_member)                             \
	_Static_assert(offsetof(ours, our_member) == offsetof(theirs, their_member) &&  \
			       sizeof(__typeof__(((ours *)0)->our_member)) ==           \
				       sizeof(__typeof__(((theirs *)0)->their_member)), \
		       #ours "." #our_member)

#define SAME_WORK(ours, theirs)                        \
	SAME_MEMBER(ours, kind, theirs, kind);         \
	SAME_MEMBER(ours, start, theirs, start);       \
	SAME_MEMBER(ours, end, theirs, end);           \
	SAME_MEMBER(ours, device, theirs, deviceId);   \
	SAME_MEMBER(ours, context, theirs, contextId); \
	SAME_MEMBER(ours, stream, theirs, streamId)

SAME_VALUE(CUPTI_OK, CUPTI_SUCCESS);
SAME_VALUE(CUPTI_NO_MORE_RECORDS, CUPTI_ERROR_MAX_LIMIT_REACHED);
SAME_VALUE(CUPTI_ALREADY_SUBSCRIBED, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED);
SAME_VALUE(CUPTI_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY);
SAME_VALUE(CUPTI_KIND_MEMSET, CUPTI_ACTIVITY_KIND_MEMSET);
SAME_VALUE(CUPTI_KIND_DRIVER, CUPTI_ACTIVITY_KIND_DRIVER);
SAME_VALUE(CUPTI_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_RUNTIME);
SAME_VALUE(CUPTI_KIND_DEVICE, CUPTI_ACTIVITY_KIND_DEVICE);
SAME_VALUE(CUPTI_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
SAME_VALUE(CUPTI_KIND_PEER_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2);
SAME_VALUE(CUPTI_DOMAIN_DRIVER, CUPTI_CB_DOMAIN_DRIVER_API);
SAME_VALUE(CUPTI_DOMAIN_RUNTIME, CUPTI_CB_DOMAIN_RUNTIME_API);
SAME_VALUE(CUPTI_FLUSH_FORCED, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
SAME_VALUE(CUPTI_KIND_CONTEXT, CUPTI_ACTIVITY_KIND_CONTEXT);
SAME_VALUE(CUPTI_KIND_STREAM, CUPTI_ACTIVITY_KIND_STREAM);
SAME_VALUE(CUPTI_KIND_SYNC, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION);
SAME_VALUE(CUPTI_KIND_OVERHEAD, CUPTI_ACTIVITY_KIND_OVERHEAD);
SAME_VALUE(CUPTI_KIND_MEMORY, CUPTI_ACTIVITY_KIND_MEMORY2);
SAME_VALUE(CUPTI_OBJECT_IS_THREAD, CUPTI_ACTIVITY_OBJECT_THREAD);
SAME_VALUE(CUPTI_MEMORY_RELEASE, CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE);
SAME_VALUE(CUPTI_STREAM_KIND_MASK, CUPTI_ACTIVITY_STREAM_CREATE_MASK);
SAME_VALUE(CUPTI_CALL_ENTERED, CUPTI_API_ENTER);
SAME_VALUE(GPU_NO_ID, (uint32_t)CUPTI_SYNCHRONIZATION_INVALID_VALUE);
SAME_VALUE(GPU_MEMORY_PAGEABLE, CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
SAME_VALUE(GPU_MEMORY_PINNED, CUPTI_ACTIVITY_MEMORY_KIND_PINNED);
SAME_VALUE(GPU_MEMORY_DEVICE, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE);
SAME_VALUE(GPU_MEMORY_ARRAY, CUPTI_ACTIVITY_MEMORY_KIND_ARRAY);
SAME_VALUE(GPU_MEMORY_MANAGED, CUPTI_ACTIVITY_MEMORY_KIND_MANAGED);
SAME_VALUE(GPU_MEMORY_DEVICE_STATIC, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC);
SAME_VALUE(GPU_MEMORY_MANAGED_STATIC, CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC);
SAME_VALUE(GPU_SYNC_EVENT, CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE);
SAME_VALUE(GPU_SYNC_STREAM_WAITS_FOR_EVENT, CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT);
SAME_VALUE(GPU_SYNC_STREAM, CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE);
SAME_VALUE(GPU_SYNC_CONTEXT, CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE);
SAME_VALUE(CUPTI_THREAD_ID_SYSTEM, CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);

SAME_MEMBER(struct cupti_call, kind, CUpti_ActivityAPI, kind);
SAME_MEMBER(struct cupti_call, callback_id, CUpti_ActivityAPI, cbid);
SAME_MEMBER(struct cupti_call, start, CUpti_ActivityAPI, start);
SAME_MEMBER(struct cupti_call, end, CUpti_ActivityAPI, end);
SAME_MEMBER(struct cupti_call, thread, CUpti_ActivityAPI, threadId);
SAME_MEMBER(struct cupti_call, correlation, CUpti_ActivityAPI, correlationId);
SAME_MEMBER(struct cupti_call, result, CUpti_ActivityAPI, returnValue);

SAME_WORK(struct cupti_kernel, fake_kernel_record);
SAME_MEMBER(struct cupti_kernel, correlation, fake_kernel_record, correlationId);
SAME_MEMBER(struct cupti_kernel, name, fake_kernel_record, name);
SAME_MEMBER(struct cupti_kernel, registers, fake_kernel_record, registersPerThread);
SAME_MEMBER(struct cupti_kernel, grid[0], fake_kernel_record, gridX);
SAME_MEMBER(struct cupti_kernel, grid[1], fake_kernel_record, gridY);
SAME_MEMBER(struct cupti_kernel, grid[2], fake_kernel_record, gridZ);
SAME_MEMBER(struct cupti_kernel, block[0], fake_kernel_record, blockX);
SAME_MEMBER(struct cupti_kernel, block[1], fake_kernel_record, blockY);
SAME_MEMBER(struct cupti_kernel, block[2], fake_kernel_record, blockZ);
SAME_MEMBER(struct cupti_kernel, static_shared, fake_kernel_record, staticSharedMemory);
SAME_MEMBER(struct cupti_kernel, dynamic_shared, fake_kernel_record, dynamicSharedMemory);
SAME_MEMBER(struct cupti_kernel, graph, fake_kernel_record, graphId);
SAME_MEMBER(struct cupti_kernel, graph_node, fake_kernel_record, graphNodeId);

SAME_WORK(struct cupti_transfer, fake_copy_record);
SAME_MEMBER(struct cupti_transfer, copy_kind, fake_copy_record, copyKind);
SAME_MEMBER(struct cupti_transfer, source_memory, fake_copy_record, srcKind);
SAME_MEMBER(struct cupti_transfer, destination_memory, fake_copy_record, dstKind);
SAME_MEMBER(struct cupti_transfer, bytes, fake_copy_record, bytes);
SAME_MEMBER(struct cupti_transfer, correlation, fake_copy_record, correlationId);
SAME_MEMBER(struct cupti_local_transfer, graph, fake_copy_record, graphId);
SAME_MEMBER(struct cupti_local_transfer, graph_node, fake_copy_record, graphNodeId);

SAME_WORK(struct cupti_transfer, CUpti_ActivityMemset4);
SAME_MEMBER(struct cupti_transfer, bytes, CUpti_ActivityMemset4, bytes);
SAME_MEMBER(struct cupti_transfer, correlation, CUpti_ActivityMemset4, correlationId);
SAME_MEMBER(struct cupti_local_transfer, memset_memory, CUpti_ActivityMemset4, memoryKind);
SAME_MEMBER(struct cupti_local_transfer, graph, CUpti_ActivityMemset4, graphId);
SAME_MEMBER(struct cupti_local_transfer, graph_node, CUpti_ActivityMemset4, graphNodeId);

SAME_WORK(struct cupti_transfer, CUpti_ActivityMemcpyPtoP4);
SAME_MEMBER(struct cupti_transfer, copy_kind, CUpti_ActivityMemcpyPtoP4, copyKind);
SAME_MEMBER(struct cupti_transfer, source_memory, CUpti_ActivityMemcpyPtoP4, srcKind);
SAME_MEMBER(struct cupti_transfer, destination_memory, CUpti_ActivityMemcpyPtoP4, dstKind);
SAME_MEMBER(struct cupti_transfer, bytes, CUpti_ActivityMemcpyPtoP4, bytes);
SAME_MEMBER(struct cupti_peer_copy, correlation, CUpti_ActivityMemcpyPtoP4, correlationId);
SAME_MEMBER(struct cupti_peer_copy, graph, CUpti_ActivityMemcpyPtoP4, graphId);
SAME_MEMBER(struct cupti_peer_copy, graph_node, CUpti_ActivityMemcpyPtoP4, graphNodeId);

SAME_MEMBER(struct cupti_sync, type, fake_sync_record, type);
SAME_MEMBER(struct cupti_sync, start, fake_sync_record, start);
SAME_MEMBER(struct cupti_sync, end, fake_sync_record, end);
SAME_MEMBER(struct cupti_sync, correlation, fake_sync_record, correlationId);
SAME_MEMBER(struct cupti_sync, context, fake_sync_record, contextId);
SAME_MEMBER(struct cupti_sync, stream, fake_sync_record, streamId);
SAME_MEMBER(struct cupti_sync, event, fake_sync_record, cudaEventId);

SAME_MEMBER(struct cupti_overhead, overhead_kind, fake_overhead_record, overheadKind);
SAME_MEMBER(struct cupti_overhead, object_kind, fake_overhead_record, objectKind);
SAME_MEMBER(struct cupti_overhead, thread, fake_overhead_record, objectId.pt.threadId);
SAME_MEMBER(struct cupti_overhead, start, fake_overhead_record, start);
SAME_MEMBER(struct cupti_overhead, end, fake_overhead_record, end);
#if CUPTI_API_VERSION >= CUPTI_VERSION_12_4
SAME_MEMBER(struct cupti_overhead, details, fake_overhead_record, overheadData);
#endif

SAME_MEMBER(struct cupti_device, id, fake_device_record, id);
SAME_MEMBER(struct cupti_device, uuid, fake_device_record, uuid);
SAME_MEMBER(struct cupti_device, name, fake_device_record, name);
SAME_MEMBER(struct cupti_device, memory, fake_device_record, globalMemorySize);
SAME_MEMBER(struct cupti_device, multiprocessors, fake_device_record, numMultiprocessors);
SAME_MEMBER(struct cupti_device, compute_major, fake_device_record, computeCapabilityMajor);
SAME_MEMBER(struct cupti_device, compute_minor, fake_device_record, computeCapabilityMinor);
SAME_MEMBER(struct cupti_device, is_visible, fake_device_record, isCudaVisible);

SAME_MEMBER(struct cupti_context, context, fake_context_record, contextId);
SAME_MEMBER(struct cupti_context, device, fake_context_record, deviceId);

SAME_MEMBER(struct cupti_stream, context, CUpti_ActivityStream, contextId);
SAME_MEMBER(struct cupti_stream, stream, CUpti_ActivityStream, streamId);
SAME_MEMBER(struct cupti_stream, priority, CUpti_ActivityStream, priority);
SAME_MEMBER(struct cupti_stream, flags, CUpti_ActivityStream, flag);

SAME_MEMBER(struct cupti_memory, operation, fake_memory_record, memoryOperationType);
SAME_MEMBER(struct cupti_memory, memory, fake_memory_record, memoryKind);
SAME_MEMBER(struct cupti_memory, correlation, fake_memory_record, correlationId);
SAME_MEMBER(struct cupti_memory, address, fake_memory_record, address);
SAME_MEMBER(struct cupti_memory, bytes, fake_memory_record, bytes);
SAME_MEMBER(struct cupti_memory, time, fake_memory_record, timestamp);
SAME_MEMBER(struct cupti_memory, device, fake_memory_record, deviceId);

SAME_MEMBER(struct cupti_call_site, site, CUpti_CallbackData, callbackSite);
SAME_MEMBER(struct cupti_call_site, correlation, CUpti_CallbackData, correlationId);

#if CUPTI_API_VERSION >= CUPTI_VERSION_12_4
SAME_VALUE(CUPTI_DOMAIN_STATE, CUPTI_CB_DOMAIN_STATE);
SAME_VALUE(CUPTI_STATE_FATAL_ERROR, CUPTI_CBID_STATE_FATAL_ERROR);
SAME_MEMBER(struct cupti_state, result, CUpti_StateData, notification.result);
SAME_MEMBER(struct cupti_state, message, CUpti_StateData, notification.message);
#endif

SAME_VALUE(NVTX_TABLE_CALLBACKS, NVTX_ETID_CALLBACKS);
SAME_VALUE(NVTX_MODULE_CORE, NVTX_CB_MODULE_CORE);
SAME_VALUE(NVTX_MODULE_DOMAINS, NVTX_CB_MODULE_CORE2);
SAME_VALUE(NVTX_SLOT_MARK_EX, NVTX_CBID_CORE_MarkEx);
SAME_VALUE(NVTX_SLOT_MARK_A, NVTX_CBID_CORE_MarkA);
SAME_VALUE(NVTX_SLOT_MARK_W, NVTX_CBID_CORE_MarkW);
SAME_VALUE(NVTX_SLOT_START_EX, NVTX_CBID_CORE_RangeStartEx);
SAME_VALUE(NVTX_SLOT_START_A, NVTX_CBID_CORE_RangeStartA);
SAME_VALUE(NVTX_SLOT_START_W, NVTX_CBID_CORE_RangeStartW);
SAME_VALUE(NVTX_SLOT_END, NVTX_CBID_CORE_RangeEnd);
SAME_VALUE(NVTX_SLOT_NAME_THREAD_A, NVTX_CBID_CORE_NameOsThreadA);
SAME_VALUE(NVTX_SLOT_NAME_THREAD_W, NVTX_CBID_CORE_NameOsThreadW);
SAME_VALUE(NVTX_SLOT_DOMAIN_MARK_EX, NVTX_CBID_CORE2_DomainMarkEx);
SAME_VALUE(NVTX_SLOT_DOMAIN_START_EX, NVTX_CBID_CORE2_DomainRangeStartEx);
SAME_VALUE(NVTX_SLOT_DOMAIN_END, NVTX_CBID_CORE2_DomainRangeEnd);
SAME_VALUE(NVTX_SLOT_PUSH_EX, NVTX_CBID_CORE_RangePushEx);
SAME_VALUE(NVTX_SLOT_PUSH_A, NVTX_CBID_CORE_RangePushA);
SAME_VALUE(NVTX_SLOT_PUSH_W, NVTX_CBID_CORE_RangePushW);
SAME_VALUE(NVTX_SLOT_POP, NVTX_CBID_CORE_RangePop);
SAME_VALUE(NVTX_SLOT_DOMAIN_PUSH_EX, NVTX_CBID_CORE2_DomainRangePushEx);
SAME_VALUE(NVTX_SLOT_DOMAIN_POP, NVTX_CBID_CORE2_DomainRangePop);
SAME_VALUE(NVTX_SLOT_REGISTER_A, NVTX_CBID_CORE2_DomainRegisterStringA);
SAME_VALUE(NVTX_SLOT_REGISTER_W, NVTX_CBID_CORE2_DomainRegisterStringW);
SAME_VALUE(NVTX_SLOT_DOMAIN_CREATE_A, NVTX_CBID_CORE2_DomainCreateA);
SAME_VALUE(NVTX_SLOT_DOMAIN_CREATE_W, NVTX_CBID_CORE2_DomainCreateW);
SAME_VALUE(NVTX_TEXT_ASCII, NVTX_MESSAGE_TYPE_ASCII);
SAME_VALUE(NVTX_TEXT_WIDE, NVTX_MESSAGE_TYPE_UNICODE);
SAME_VALUE(NVTX_TEXT_REGISTERED, NVTX_MESSAGE_TYPE_REGISTERED);

SAME_VALUE(sizeof(struct nvtx_attributes), sizeof(nvtxEventAttributes_t));
SAME_MEMBER(struct nvtx_attributes, size, nvtxEventAttributes_t, size);
SAME_MEMBER(struct nvtx_attributes, message_type, nvtxEventAttributes_t, messageType);
SAME_MEMBER(struct nvtx_attributes, message, nvtxEventAttributes_t, message);
SAME_MEMBER(struct nvtx_callbacks, size, NvtxExportTableCallbacks, struct_size);
SAME_MEMBER(struct nvtx_callbacks, get_slots, NvtxExportTableCallbacks, GetModuleFunctionTable);
