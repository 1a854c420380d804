#include "correlate/window_opening.h"

#include <stddef.h>

struct opening {
	struct carry *carry;
	uint64_t start;
	const struct record_sink *sink;
};

/* Returns whether there was anything to cut. */
static bool clip_start(uint64_t *start, uint64_t *duration, uint64_t limit)
{
	if (*start >= limit)
		return false;
	*duration = *duration ? *start + *duration - limit : 0;
	*start = limit;
	return true;
}

void window_clip(struct record *record, uint64_t start, uint64_t end)
{
	if (record->kind == RECORD_SYSCALL) {
		struct record_syscall *const call = &record->syscall;

		if (clip_start(&call->start, &call->duration, start))
			call->flags |= SYSCALL_OPEN_AT_START;
		if (call->start + call->duration <= end)
			return;
		call->duration = 0;
		call->result = 0;
		call->flags &= ~(uint64_t)SYSCALL_FAILED;
		call->flags |= SYSCALL_OPEN_AT_END | SYSCALL_NO_RESULT;
	} else if (record->kind == RECORD_WAIT_STACK) {
		struct record_wait_stack *const wait = &record->wait_stack;

		(void)clip_start(&wait->start, &wait->duration, start);
		wait->in_progress |= wait->start + wait->duration > end;
	}
}

static int send(const struct opening *opening, struct record record)
{
	window_clip(&record, opening->start, UINT64_MAX);
	return carry_send_defined(opening->carry, &record, opening->sink);
}

static int send_as_it_is(void *opening, const struct record *record)
{
	return send(opening, *record);
}

/* It is part of what send_thread() says. */
static int leave_out(void *opening, const struct record *record)
{
	(void)opening;
	(void)record;
	return 0;
}

static int send_thread(void *context, const struct record *record)
{
	const struct opening *const opening = context;
	struct carried_thread now = carry_thread(opening->carry, &record->thread);

	now.identity.time = now.state.time = opening->start;
	/* With no states, only a time before the start can say that it is older. */
	if (now.identity.origin == ORIGIN_SEEN)
		now.identity.time--;
	else
		now.identity.origin = ORIGIN_EXISTING;
	/* One that has ended is not in the window, and would have no name. */
	if (!carry_find(opening->carry, RECORD_THREAD, now.identity.creator))
		now.identity.creator = 0;
	now.state.coverage = COVERAGE_FULL;

	const int error = send(opening, (struct record){ RECORD_THREAD, .thread = now.identity });

	if (error || now.state.state == STATE_UNKNOWN)
		return error;
	return send(opening, (struct record){ RECORD_STATE, .state = now.state });
}

/* Nothing ends the stack of a wait outside a syscall, and a call's last stack may be lost. */
static bool is_still_waiting(const struct carry *carry, const struct record_wait_stack *wait)
{
	const struct record *const call = carry_find(carry, RECORD_SYSCALL, wait->thread);
	const struct record *const state = carry_find(carry, RECORD_STATE, wait->thread);

	if (call)
		return call->syscall.start == wait->start;
	if (!state || state->state.state == STATE_RUNNING)
		return false;

	const bool never_switched = state->state.coverage != COVERAGE_AFTER_GAP;

	return never_switched || state->state.time <= wait->start;
}

static int send_wait(void *context, const struct record *record)
{
	const struct opening *const opening = context;

	return is_still_waiting(opening->carry, &record->wait_stack) ? send(opening, *record) : 0;
}

static int (*const senders[RECORD_KIND_LIMIT])(void *opening, const struct record *record) = {
	[RECORD_THREAD] = send_thread, [RECORD_RENAME] = leave_out,     [RECORD_EXEC] = leave_out,
	[RECORD_WAKE] = leave_out,     [RECORD_WAIT_STACK] = send_wait, [RECORD_STATE] = leave_out,
};

static int send_start(const struct opening *opening)
{
	const struct record *const first = carry_find(opening->carry, RECORD_START, 0);
	const uint64_t offset = first ? opening->start - first->start.time : 0;
	const struct record_start start = { opening->start,
					    first ? first->start.wall_time + offset : 0 };
	const struct record_meta meta = { "window_offset_ns", NULL, (int64_t)offset };
	const int error = send(opening, (struct record){ RECORD_START, .start = start });

	return error || !first ? error
			       : send(opening, (struct record){ RECORD_META, .meta = meta });
}

int window_opening_send(struct carry *carry, uint64_t start, bool is_short,
			const struct record_sink *sink)
{
	struct opening opening = { carry, start, sink };
	const struct record_diagnostic shortened = {
		.severity = SEVERITY_WARNING,
		.code = "window-shortened",
		.message =
			"the window is shorter than --last, to stay within --max-size; raise that",
	};
	int error = send_start(&opening);

	for (enum record_kind kind = RECORD_START + 1; !error && kind < RECORD_KIND_LIMIT; kind++)
		error = carry_each(
			carry, kind,
			&(struct record_sink){ senders[kind] ? senders[kind] : send_as_it_is,
					       &opening });
	if (error || !is_short)
		return error;
	return send(&opening, (struct record){ RECORD_DIAGNOSTIC, .diagnostic = shortened });
}
