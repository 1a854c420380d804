#include "userspace/record/gpu_translate.h"

#include <string.h>

#include "correlate/macros.h"
#include "userspace/record/gpu_diagnostics.h"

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

static const enum gpu_problem problems[PROTOCOL_PROBLEM_LIMIT] = {
	[PROTOCOL_CUPTI_MISSING] = GPU_CUPTI_MISSING,
	[PROTOCOL_CUPTI_FAILED] = GPU_CUPTI_FAILED,
	[PROTOCOL_CUPTI_TAKEN] = GPU_CUPTI_TAKEN,
	[PROTOCOL_CUPTI_PARTIAL] = GPU_CUPTI_PARTIAL,
	[PROTOCOL_CUPTI_STOPPED] = GPU_CUPTI_STOPPED,
	[PROTOCOL_CUPTI_UNTESTED] = GPU_CUPTI_UNTESTED,
	[PROTOCOL_CUPTI_INHERITED] = GPU_CUPTI_INHERITED,
};

bool gpu_translate_is_plausible(const struct gpu_message *message, uint64_t now)
{
	switch (message->type) {
	case PROTOCOL_NOTICE:
		return message->body.notice.time <= now &&
		       message->body.notice.problem < PROTOCOL_PROBLEM_LIMIT;
	case PROTOCOL_CLOCK:
		return message->body.clock.batch_opened <= message->body.clock.before &&
		       message->body.clock.before <= message->body.clock.after &&
		       message->body.clock.after <= now;
	case PROTOCOL_FLUSHED:
		return message->body.flushed.time <= now;
	case PROTOCOL_PUSH:
	case PROTOCOL_POP:
		return message->body.range.time <= now;
	default:
		/* Times on the GPU's clock are the correlator's to judge. */
		return true;
	}
}

static const char *or_null(const char *text)
{
	return *text ? text : NULL;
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

/* The _v7000 of cudaLaunchKernel_v7000 is CUPTI's, but the _v2 of cuMemAlloc_v2 is the function's.
 */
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

static struct record_gpu_op translate_op(const struct gpu_message *message, uint64_t client)
{
	const struct protocol_op *const op = &message->body.op;
	struct record_gpu_op record = {
		.start = op->start,
		.end = op->end,
		.client = client,
		.kind = GPU_OP_KERNEL,
		.device = op->device,
		.context = op->context,
		.stream = op->stream,
		.correlation = op->correlation,
		.name = *message->name ? message->name : "[unknown]",
		.bytes = op->bytes,
	};

	if (message->type == PROTOCOL_MEMSET) {
		record.kind = GPU_OP_MEMSET;
		record.name = "memset";
	} else if (message->type == PROTOCOL_MEMCPY) {
		record.kind = GPU_OP_MEMCPY;
		record.name =
			copy_names[op->copy_kind < ARRAY_SIZE(copy_names) ? op->copy_kind : 0];
	}
	return record;
}

static struct record_gpu_clock translate_clock(const struct protocol_clock *clock, uint64_t client)
{
	return (struct record_gpu_clock){
		.before = clock->before,
		.after = clock->after,
		.client = client,
		.gpu_time = clock->gpu_time,
		.batch_opened = clock->batch_opened,
	};
}

static struct record_nvtx_push translate_push(const struct gpu_message *message, uint64_t client)
{
	return (struct record_nvtx_push){
		.time = message->body.range.time,
		.client = client,
		.own_tid = message->body.range.tid,
		.depth = message->body.range.depth,
		.domain = or_null(message->scope),
		.name = message->name,
	};
}

static struct record_nvtx_pop translate_pop(const struct gpu_message *message, uint64_t client)
{
	return (struct record_nvtx_pop){
		.time = message->body.range.time,
		.client = client,
		.own_tid = message->body.range.tid,
		.depth = message->body.range.depth,
		.domain = or_null(message->scope),
		.after_gap = message->body.range.push_missing,
	};
}

static struct gpu_diagnostic translate_notice(const struct gpu_message *message, uint64_t client)
{
	return (struct gpu_diagnostic){
		.problem = problems[message->body.notice.problem],
		.detail = message->name,
		.client = client,
		.start = message->body.notice.time,
		.end = message->body.notice.time,
	};
}

int gpu_translate(struct gpu_message *message, uint64_t client, const struct record_sink *sink)
{
	char uuid[UUID_TEXT_SIZE];
	struct record record;

	switch (message->type) {
	case PROTOCOL_NOTICE:
		return gpu_diagnostics_put(sink, translate_notice(message, client));
	case PROTOCOL_CLOCK:
		record.kind = RECORD_GPU_CLOCK;
		record.gpu_clock = translate_clock(&message->body.clock, client);
		break;
	case PROTOCOL_FLUSHED:
		record.kind = RECORD_GPU_FLUSHED;
		record.gpu_flushed =
			(struct record_gpu_flushed){ message->body.flushed.time, client };
		break;
	case PROTOCOL_DEVICE:
		record.kind = RECORD_GPU_DEVICE;
		record.gpu_device = (struct record_gpu_device){
			.client = client,
			.device = message->body.device.device,
			.uuid = format_uuid(&message->body.device, uuid),
			.name = or_null(message->name),
		};
		break;
	case PROTOCOL_CALL:
		record.kind = RECORD_CUDA_CALL;
		record.cuda_call = translate_call(message, client);
		break;
	case PROTOCOL_KERNEL:
	case PROTOCOL_MEMCPY:
	case PROTOCOL_MEMSET:
		record.kind = RECORD_GPU_OP;
		record.gpu_op = translate_op(message, client);
		break;
	case PROTOCOL_PUSH:
		record.kind = RECORD_NVTX_PUSH;
		record.nvtx_push = translate_push(message, client);
		break;
	case PROTOCOL_POP:
		record.kind = RECORD_NVTX_POP;
		record.nvtx_pop = translate_pop(message, client);
		break;
	default:
		return 0;
	}
	return record_put(sink, &record);
}
