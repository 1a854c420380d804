#include "correlate/transitions_split.h"

static void split_switch(const struct transition_sink *sink, const struct record_switch *change)
{
	if (change->prev_coverage != COVERAGE_NONE)
		sink->put(sink->context, TRANSITION_SWITCH_OUT, change->time,
			  (struct transition){ .thread = change->prev,
					       .other = change->next,
					       .cpu = (uint32_t)change->cpu,
					       .coverage = (uint8_t)change->prev_coverage,
					       .state = (uint8_t)change->prev_state });
	if (change->next_coverage != COVERAGE_NONE)
		sink->put(sink->context, TRANSITION_SWITCH_IN, change->time,
			  (struct transition){ .thread = change->next,
					       .other = change->prev,
					       .cpu = (uint32_t)change->cpu,
					       .coverage = (uint8_t)change->next_coverage });
}

static void split_cpu_wait(const struct transition_sink *sink, const struct record_cpu_wait *wait)
{
	sink->put(sink->context, TRANSITION_QUEUED_BEHIND, wait->time,
		  (struct transition){ .thread = wait->thread,
				       .other = wait->behind,
				       .cpu = (uint32_t)wait->cpu });
	if (wait->throttled)
		sink->put(sink->context, TRANSITION_THROTTLED, wait->time,
			  (struct transition){ .thread = wait->thread, .other = wait->throttled });
}

void transitions_split(const struct transition_sink *sink, const struct record *record)
{
	switch (record->kind) {
	case RECORD_SWITCH:
		split_switch(sink, &record->context_switch);
		break;
	case RECORD_CPU_WAIT:
		split_cpu_wait(sink, &record->cpu_wait);
		break;
	case RECORD_WAKE:
		sink->put(sink->context, TRANSITION_WAKE, record->wake.time,
			  (struct transition){ .thread = record->wake.thread,
					       .other = record->wake.waker,
					       .coverage = (uint8_t)record->wake.coverage,
					       .state = (uint8_t)record->wake.from_state,
					       .detail = (uint8_t)record->wake.source });
		break;
	case RECORD_STATE:
		sink->put(sink->context, TRANSITION_LOOKED_UP, record->state.time,
			  (struct transition){ .thread = record->state.thread,
					       .cpu = (uint32_t)record->state.cpu,
					       .coverage = (uint8_t)record->state.coverage,
					       .state = (uint8_t)record->state.state });
		break;
	case RECORD_THREAD:
		if (record->thread.origin != ORIGIN_BYSTANDER &&
		    record->thread.origin != ORIGIN_SEEN)
			sink->put(sink->context, TRANSITION_BEGIN, record->thread.time,
				  (struct transition){ .thread = record->thread.thread,
						       .cpu = (uint32_t)record->thread.cpu,
						       .coverage = COVERAGE_FULL,
						       .detail = (uint8_t)record->thread.origin });
		break;
	case RECORD_EXIT:
		sink->put(sink->context, TRANSITION_EXIT, record->exit.time,
			  (struct transition){ .thread = record->exit.thread,
					       .coverage = (uint8_t)record->exit.coverage });
		break;
	default:
		break;
	}
}
