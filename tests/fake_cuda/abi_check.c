/* The injection declares CUPTI and NVTX for itself. This compiles only if NVIDIA's headers agree.
 */
#include <nvtx3/nvToolsExt.h>

#include "injection/cupti_abi.h"
#include "injection/nvtx_abi.h"
#include "tests/fake_cuda/fake_cupti.h"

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
SAME_VALUE(CUPTI_DOMAIN_STATE, CUPTI_CB_DOMAIN_STATE);
SAME_VALUE(CUPTI_FLUSH_FORCED, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
SAME_VALUE(CUPTI_STATE_FATAL_ERROR, CUPTI_CBID_STATE_FATAL_ERROR);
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

SAME_WORK(struct cupti_transfer, CUpti_ActivityMemcpy6);
SAME_MEMBER(struct cupti_transfer, copy_kind, CUpti_ActivityMemcpy6, copyKind);
SAME_MEMBER(struct cupti_transfer, bytes, CUpti_ActivityMemcpy6, bytes);
SAME_MEMBER(struct cupti_transfer, correlation, CUpti_ActivityMemcpy6, correlationId);

SAME_WORK(struct cupti_transfer, CUpti_ActivityMemset4);
SAME_MEMBER(struct cupti_transfer, bytes, CUpti_ActivityMemset4, bytes);
SAME_MEMBER(struct cupti_transfer, correlation, CUpti_ActivityMemset4, correlationId);

SAME_WORK(struct cupti_transfer, CUpti_ActivityMemcpyPtoP4);
SAME_MEMBER(struct cupti_transfer, copy_kind, CUpti_ActivityMemcpyPtoP4, copyKind);
SAME_MEMBER(struct cupti_transfer, bytes, CUpti_ActivityMemcpyPtoP4, bytes);
SAME_MEMBER(struct cupti_peer_copy, correlation, CUpti_ActivityMemcpyPtoP4, correlationId);

SAME_MEMBER(struct cupti_device, id, CUpti_ActivityDevice5, id);
SAME_MEMBER(struct cupti_device, uuid, CUpti_ActivityDevice5, uuid);
SAME_MEMBER(struct cupti_device, name, CUpti_ActivityDevice5, name);

SAME_MEMBER(struct cupti_state, result, CUpti_StateData, notification.result);
SAME_MEMBER(struct cupti_state, message, CUpti_StateData, notification.message);

SAME_VALUE(NVTX_TABLE_CALLBACKS, NVTX_ETID_CALLBACKS);
SAME_VALUE(NVTX_MODULE_CORE, NVTX_CB_MODULE_CORE);
SAME_VALUE(NVTX_MODULE_DOMAINS, NVTX_CB_MODULE_CORE2);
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
