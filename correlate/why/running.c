#include "correlate/why/running.h"

#include <stdlib.h>

#include "correlate/why/waiting.h"

/* A sample in one short run stands for the other short runs this long before it. */
#define SHORT_RUN_REACH_NS (1000 * MILLISECOND)

int64_t running_stack_within(struct evidence *evidence, int64_t thread, const struct span *span)
{
	struct span sample;

	return history_before(&evidence->history, thread, SERIES_SAMPLE, span->end, &sample) &&
			       sample.start >= span->start
		       ? sample.stack.id
		       : 0;
}

int64_t running_nearby_stack(struct evidence *evidence, const struct piece *piece)
{
	const int64_t period = evidence->history.sample_period_ns;

	return running_stack_within(
		evidence, piece->link.thread,
		&(struct span){ .start = piece->end - period, .end = piece->end + period });
}

/*
 * A sample stands for the time up to the next one in its run, and the first also for the time
 * before it. Most short runs have none. The few that do are a fair draw from them all, which the
 * samples of long runs are not.
 */
static int64_t choose_stack(struct history *history, struct piece *piece)
{
	const int64_t thread = piece->link.thread;
	struct span sample;
	struct span earlier;
	const bool is_sampled =
		history_before(history, thread, SERIES_SAMPLE, piece->end, &sample) &&
		sample.start >= piece->start;

	if (is_sampled && history_before(history, thread, SERIES_SAMPLE, sample.start, &earlier) &&
	    earlier.start >= piece->start) {
		piece->start = sample.start;
		return sample.stack.id;
	}

	struct thread_memory *const memory = history_memory(history, thread);

	if (memory && is_sampled && piece->end - piece->start < history->sample_period_ns)
		memory->short_run_sample = sample;
	if (is_sampled)
		return sample.stack.id;
	return memory && llabs(memory->short_run_sample.start - piece->end) < SHORT_RUN_REACH_NS
		       ? memory->short_run_sample.stack.id
		       : 0;
}

static enum reason reason_of_stack(unsigned int traits)
{
	static const struct {
		enum stack_trait trait;
		enum reason reason;
	} by_precedence[] = {
		{ STACK_IN_RECLAIM, REASON_RECLAIM },
		{ STACK_COLLECTS, REASON_COLLECTOR },
		{ STACK_IN_MPI, REASON_COLLECTIVE },
		{ STACK_IN_CUDA_SYNC, REASON_SYNC },
		{ STACK_SPINS, REASON_SPIN },
		{ STACK_IN_TRACER, REASON_TRACER },
		{ STACK_IN_MAJOR_FAULT, REASON_MAJOR_FAULT },
		{ STACK_IN_FAULT, REASON_MINOR_FAULT },
	};

	for (size_t i = 0; traits && i < ARRAY_SIZE(by_precedence); i++) {
		if (traits & by_precedence[i].trait)
			return by_precedence[i].reason;
	}
	return REASON_COMPUTE;
}

void running_judge(struct evidence *evidence, struct piece *piece)
{
	if (waiting_judge_file_call(evidence, piece))
		return;
	piece->link.stack = choose_stack(&evidence->history, piece);
	piece_settle(piece,
		     reason_of_stack(traits_of_stack(&evidence->traits, piece->link.stack).flags));
	if (piece->blame.reason == REASON_MAJOR_FAULT)
		piece->blame.file = waiting_faulted_file(evidence, piece->link.thread, piece->end);
	if (piece->blame.reason == REASON_COLLECTIVE)
		piece->verdict = VERDICT_LATE_RANK;
}
