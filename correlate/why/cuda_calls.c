#include "correlate/why/cuda_calls.h"

#include "correlate/why/running.h"

/* A launch or an asynchronous copy that takes longer is doing something else. */
#define USUAL_LAUNCH_NS (100 * MICROSECOND)

static enum reason reason_of_call(struct evidence *evidence, const struct span *call)
{
	const bool is_quick = call->end - call->start <= USUAL_LAUNCH_NS;

	switch (traits_of_call(&evidence->traits, call->call.name)) {
	case CALL_CUDA_SYNC:
		return REASON_SYNC;
	case CALL_CUDA_COPY:
		return REASON_BLOCKING_COPY;
	case CALL_CUDA_ASYNC_COPY:
		return is_quick ? REASON_LAUNCH_CALL : REASON_BLOCKING_COPY;
	case CALL_CUDA_LAUNCH:
		return is_quick ? REASON_LAUNCH_CALL : REASON_CUDA_CALL;
	case CALL_TRACER:
		return REASON_TRACER;
	default:
		return REASON_CUDA_CALL;
	}
}

/* A long call spins or sleeps, so it has a stack even without --cuda-stacks. */
static int64_t stack_of_call(struct evidence *evidence, int64_t thread, const struct span *call)
{
	struct span wait;

	if (call->call.stack || call->end - call->start <= USUAL_LAUNCH_NS)
		return call->call.stack;
	if (history_before(&evidence->history, thread, SERIES_WAIT_STACK, call->end, &wait) &&
	    wait.start >= call->start)
		return wait.stack.id;
	return running_stack_within(evidence, thread, call);
}

static void settle_in_call(struct evidence *evidence, struct piece *piece, const struct span *call)
{
	const int64_t thread = piece->link.thread;

	*piece = (struct piece){ piece->start, piece->end,
				 .link = { thread, call->call.name,
					   stack_of_call(evidence, thread, call) } };
	piece_settle(piece, reason_of_call(evidence, call));
}

bool cuda_calls_judge(struct evidence *evidence, struct piece *piece)
{
	/* CUPTI's overhead may be inside a call. So may a driver call, which is a detail. */
	static const enum series_kind by_precedence[] = { SERIES_OVERHEAD, SERIES_RUNTIME_CALL,
							  SERIES_DRIVER_CALL };
	struct span call;

	for (size_t i = 0; i < ARRAY_SIZE(by_precedence); i++) {
		if (history_during(&evidence->history, piece->link.thread, by_precedence[i],
				   &piece->start, piece->end, &call)) {
			settle_in_call(evidence, piece, &call);
			return true;
		}
	}
	return false;
}

bool cuda_calls_find_sync(struct evidence *evidence, int64_t thread, struct window window,
			  struct piece *sync)
{
	for (enum series_kind kind = SERIES_RUNTIME_CALL; kind <= SERIES_DRIVER_CALL; kind++) {
		struct span call = { .start = window.end };

		while (history_before(&evidence->history, thread, kind, call.start, &call) &&
		       call.end > window.start) {
			if (reason_cause(reason_of_call(evidence, &call)) != CAUSE_GPU_SYNC)
				continue;
			*sync = (struct piece){ call.start, call.end, .link.thread = thread };
			settle_in_call(evidence, sync, &call);
			return true;
		}
	}
	return false;
}
