/* CUPTI's subscriber, its version and its names for API calls. */
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>

#include "tests/fake_cuda/fake_cupti.h"

#define DRIVER(name)  CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name, #name
#define RUNTIME(name) CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name, #name

static const struct {
	CUpti_CallbackDomain domain;
	uint32_t id;
	const char *name;
} names[] = {
	{ DRIVER(cuCtxSynchronize) },
	{ DRIVER(cuGraphLaunch) },
	{ DRIVER(cuLaunchKernel) },
	{ DRIVER(cuMemAlloc_v2) },
	{ DRIVER(cuMemFree_v2) },
	{ DRIVER(cuModuleLoadData) },
	{ DRIVER(cuMemcpyDtoHAsync_v2) },
	{ DRIVER(cuMemcpyHtoDAsync_v2) },
	{ DRIVER(cuMemcpyPeerAsync) },
	{ DRIVER(cuMemsetD8Async) },
	{ DRIVER(cuProfilerStart) },
	{ DRIVER(cuProfilerStop) },
	{ DRIVER(cuStreamCreate) },
	{ DRIVER(cuStreamCreateWithPriority) },
	{ DRIVER(cuStreamSynchronize) },
	{ RUNTIME(cudaDeviceSynchronize_v3020) },
	{ RUNTIME(cudaLaunchKernel_v7000) },
	{ RUNTIME(cudaMemcpyAsync_v3020) },
	{ RUNTIME(cudaMemsetAsync_v3020) },
	{ RUNTIME(cudaSetDevice_v3020) },
	{ RUNTIME(cudaStreamCreate_v3020) },
	{ RUNTIME(cudaStreamSynchronize_v3020) },
};

static struct CUpti_Subscriber_st {
	CUpti_CallbackFunc callback;
	void *user;
	bool active;
	bool wants_fatal_errors;
	_Atomic bool wants_call[CUPTI_CB_DOMAIN_RUNTIME_API + 1][CUPTI_DRIVER_TRACE_CBID_SIZE];
} the_subscriber;

static bool system_ids;

uint32_t fake_cupti_version(void)
{
	static _Atomic uint32_t version;

	if (!version) {
		const int64_t pretended = fake_setting("FAKE_CUPTI_VERSION");

		version = pretended ? (uint32_t)pretended : CUPTI_API_VERSION;
	}
	return version;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
	*version = fake_cupti_version();
	return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char **name)
{
	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
		if (names[i].domain == domain && names[i].id == cbid) {
			*name = names[i].name;
			return CUPTI_SUCCESS;
		}
	}
	return CUPTI_ERROR_INVALID_PARAMETER;
}

static void on_call(const struct fake_event *call)
{
	const CUpti_CallbackDomain domain = call->kind == CUPTI_ACTIVITY_KIND_DRIVER
						    ? CUPTI_CB_DOMAIN_DRIVER_API
						    : CUPTI_CB_DOMAIN_RUNTIME_API;
	const CUpti_CallbackData data = {
		.callbackSite = call->end ? CUPTI_API_EXIT : CUPTI_API_ENTER,
		.correlationId = call->correlation,
	};

	if (the_subscriber.wants_call[domain][call->callback_id])
		the_subscriber.callback(the_subscriber.user, domain, call->callback_id, &data);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
			   void *userdata)
{
	const int64_t error = fake_setting("FAKE_CUPTI_SUBSCRIBE_ERROR");

	if (error)
		return (CUptiResult)error;
	if (the_subscriber.active)
		return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
	the_subscriber.callback = callback;
	the_subscriber.user = userdata;
	the_subscriber.active = true;
	*subscriber = &the_subscriber;
	fake_watch_calls(on_call);
	return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber)
{
	for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++)
		subscriber->wants_call[names[i].domain][names[i].id] = false;
	subscriber->wants_fatal_errors = false;
	subscriber->active = false;
	return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle subscriber,
				CUpti_CallbackDomain domain, CUpti_CallbackId cbid)
{
	const char *name;

	if (cuptiGetCallbackName(domain, cbid, &name) == CUPTI_SUCCESS) {
		subscriber->wants_call[domain][cbid] = enable;
		return CUPTI_SUCCESS;
	}
	if (domain != CUPTI_CB_DOMAIN_STATE || cbid != CUPTI_CBID_STATE_FATAL_ERROR)
		return CUPTI_ERROR_NOT_SUPPORTED;
	subscriber->wants_fatal_errors = enable;
	return CUPTI_SUCCESS;
}

void fake_cupti_fail(void)
{
	const CUpti_StateData state = { .notification = { CUPTI_ERROR_UNKNOWN, "as requested" } };

	if (the_subscriber.wants_fatal_errors)
		the_subscriber.callback(the_subscriber.user, CUPTI_CB_DOMAIN_STATE,
					CUPTI_CBID_STATE_FATAL_ERROR, &state);
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
	system_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
	return CUPTI_SUCCESS;
}

bool fake_cupti_uses_system_ids(void)
{
	return system_ids;
}
