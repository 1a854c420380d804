#include "userspace/record/gpu_translate.h"

#include "userspace/record/gpu_activity.h"
#include "userspace/record/gpu_diagnostics.h"

static const enum gpu_problem problems[PROTOCOL_PROBLEM_LIMIT] = {
	[PROTOCOL_CUPTI_MISSING] = GPU_CUPTI_MISSING,
	[PROTOCOL_CUPTI_FAILED] = GPU_CUPTI_FAILED,
	[PROTOCOL_CUPTI_TAKEN] = GPU_CUPTI_TAKEN,
	[PROTOCOL_CUPTI_PARTIAL] = GPU_CUPTI_PARTIAL,
	[PROTOCOL_CUPTI_STOPPED] = GPU_CUPTI_STOPPED,
	[PROTOCOL_CUPTI_UNTESTED] = GPU_CUPTI_UNTESTED,
	[PROTOCOL_CUPTI_INHERITED] = GPU_CUPTI_INHERITED,
	[PROTOCOL_CUPTI_DISPLACED] = GPU_CUPTI_DISPLACED,
	[PROTOCOL_CUPTI_WSL] = GPU_CUPTI_WSL,
	[PROTOCOL_CUPTI_WOKEN] = GPU_CUPTI_WOKEN,
	[PROTOCOL_CUPTI_HUNG] = GPU_CUPTI_HUNG,
	[PROTOCOL_WRITER_STUCK] = GPU_WRITER_STUCK,
};

bool gpu_translate_is_plausible(const struct gpu_message *message, uint64_t now)
{
	switch (message->type) {
	case PROTOCOL_NOTICE:
		return message->body.notice.time <= now &&
		       message->body.notice.since <= message->body.notice.time &&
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
	case PROTOCOL_MARK:
	case PROTOCOL_START:
	case PROTOCOL_END:
	case PROTOCOL_PROFILER_START:
	case PROTOCOL_PROFILER_STOP:
		return message->body.point.time <= now;
	default:
		/* Times on the GPU's clock are the correlator's to judge. */
		return true;
	}
}

static const char *or_null(const char *text)
{
	return *text ? text : NULL;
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
	const struct protocol_notice *const notice = &message->body.notice;

	return (struct gpu_diagnostic){
		.problem = problems[notice->problem],
		.detail = message->name,
		.client = client,
		.start = notice->since ? notice->since : notice->time,
		.end = notice->time,
	};
}

int gpu_translate(struct gpu_message *message, uint64_t client, const struct record_sink *sink)
{
	const struct protocol_point *const point = &message->body.point;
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
	case PROTOCOL_PUSH:
		record.kind = RECORD_NVTX_PUSH;
		record.nvtx_push = translate_push(message, client);
		break;
	case PROTOCOL_POP:
		record.kind = RECORD_NVTX_POP;
		record.nvtx_pop = translate_pop(message, client);
		break;
	case PROTOCOL_MARK:
		record.kind = RECORD_NVTX_MARK;
		record.nvtx_mark =
			(struct record_nvtx_mark){ point->time, client, point->tid,
						   or_null(message->scope), message->name };
		break;
	case PROTOCOL_START:
		record.kind = RECORD_NVTX_START;
		record.nvtx_start = (struct record_nvtx_start){
			point->time,  client, point->tid, point->range, or_null(message->scope),
			message->name
		};
		break;
	case PROTOCOL_END:
		record.kind = RECORD_NVTX_END;
		record.nvtx_end =
			(struct record_nvtx_end){ point->time, client, point->tid, point->range };
		break;
	case PROTOCOL_THREAD_NAME:
		record.kind = RECORD_NVTX_THREAD_NAME;
		record.nvtx_thread_name =
			(struct record_nvtx_thread_name){ client, point->tid, message->name };
		break;
	default:
		return gpu_activity_put(message, client, sink);
	}
	return record_put(sink, &record);
}
