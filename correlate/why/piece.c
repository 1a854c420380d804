#include "correlate/why/piece.h"

#include "correlate/why/cuda_calls.h"
#include "correlate/why/running.h"
#include "correlate/why/waiting.h"

/* This much of a wait for a CPU is the cost of any wake-up, and this much if the CPU was idle. */
#define USUAL_WAKING_NS (50 * MICROSECOND)
#define IDLE_WAKING_NS  (2 * MILLISECOND)
/* A longer wait for a CPU was behind several tasks, of which only one is known. */
#define ONE_RIVAL_NS (5 * MILLISECOND)

static bool is_wait(const struct span *state)
{
	return state->state.state == STATE_SLEEPING || state->state.state == STATE_BLOCKED;
}

void piece_settle(struct piece *piece, enum reason reason)
{
	piece->blame = blame_on(piece->link.thread, reason);
	piece->blame.name = piece->link.name;
	piece->blame.stack = piece->link.stack;
}

static bool in_memory_stall(struct evidence *evidence, struct piece *piece)
{
	static const enum reason reasons[] = { REASON_RECLAIM, REASON_MEMORY_LIMIT,
					       REASON_COMPACTION, REASON_THRASHING };
	struct span stall;

	if (!history_during(&evidence->history, piece->link.thread, SERIES_MEMORY_STALL,
			    &piece->start, piece->end, &stall))
		return false;

	const enum reason reason = (uint64_t)stall.memory_stall.kind < ARRAY_SIZE(reasons)
					   ? reasons[stall.memory_stall.kind]
					   : REASON_RECLAIM;

	piece->link.stack = piece->link.stack ?: running_nearby_stack(evidence, piece);
	*piece = (struct piece){ piece->start, piece->end, .link = piece->link };
	piece_settle(piece, reason);
	return true;
}

static bool is_same_job(const struct history *history, const struct thread_facts *a,
			const struct thread_facts *b)
{
	if (!b->is_traced || b->is_kernel)
		return false;
	/* Under -a, a shell or init is the parent of jobs that have nothing in common. */
	return history->is_one_job || a->process == b->process || a->pid == b->ppid ||
	       b->pid == a->ppid || (a->ppid == b->ppid && a->creator && b->creator && a->ppid > 1);
}

static enum reason reason_of_rivalry(struct history *history, int64_t victim,
				     const struct span *wait)
{
	const struct thread_facts own = history_facts(history, victim);
	const struct thread_facts others = history_facts(history, wait->state.rival);
	struct span affinity;

	if (others.is_tracer && wait->end - wait->start <= ONE_RIVAL_NS)
		return REASON_TRACER;
	if (!is_same_job(history, &own, &others))
		return REASON_NEIGHBOUR;
	return history_before(history, victim, SERIES_AFFINITY, wait->end, &affinity) &&
			       affinity.affinity.cpu_count < history->cpu_count
		       ? REASON_PINNED
		       : REASON_CROWDED;
}

static void blame_rival(struct evidence *evidence, struct piece *piece, const struct span *state)
{
	const int64_t victim = piece->link.thread;
	const int64_t rival = state->state.rival;

	piece->blame = blame_on(rival, reason_of_rivalry(&evidence->history, victim, state));
	piece->blame.stack = running_stack_within(evidence, rival, state);
	piece->blame.victim = victim;
	piece->blame.cpu = state->state.cpu == SPAN_NULL ? -1 : state->state.cpu;
}

/* Getting back onto a CPU is part of what a wait costs. */
static bool is_end_of_wait(struct evidence *evidence, struct piece *piece, const struct span *state)
{
	const int64_t thread = piece->link.thread;
	struct span before;

	if (state->end - state->start > (state->state.rival ? USUAL_WAKING_NS : IDLE_WAKING_NS) ||
	    !history_before(&evidence->history, thread, SERIES_STATE, state->start, &before) ||
	    !(is_wait(&before) || before.state.state == STATE_STOPPED) ||
	    before.end != state->start)
		return false;

	const struct piece wait = piece_before(evidence, thread, before.end - 1, before.end);

	piece->link = wait.link;
	if (wait.verdict == VERDICT_WOKEN || wait.blame.cause == CAUSE_UNKNOWN) {
		piece_settle(piece, REASON_WAKING);
		piece->blame.stack = 0;
	} else {
		piece->blame = wait.blame;
	}
	return true;
}

static void judge_runnable(struct evidence *evidence, struct piece *piece, const struct span *state)
{
	/* Nothing says which part of the wait was throttled, so it is taken to be the first. */
	const int64_t throttled_until =
		state->start + MIN(MAX(state->state.throttled_ns, 0), state->end - state->start);

	if (piece->end > throttled_until) {
		piece->start = MAX(piece->start, throttled_until);
		if (is_end_of_wait(evidence, piece, state))
			return;
	}
	piece->link.stack = waiting_stack(evidence, piece->link.thread, state).stack.id;
	if (piece->end <= throttled_until)
		piece_settle(piece, REASON_QUOTA);
	else if (state->state.rival)
		blame_rival(evidence, piece, state);
	else
		piece_settle(piece, REASON_NO_CPU);
}

/* Imports have ranges where a recording has states. */
static void judge_by_range(struct evidence *evidence, struct piece *piece)
{
	struct span range;

	if (!history_during(&evidence->history, piece->link.thread, SERIES_OPERATOR, &piece->start,
			    piece->end, &range))
		return;
	piece->link.name = range.range.name;
	piece_settle(piece, range.range.is_operator ? REASON_OPERATOR : piece->blame.reason);
}

static void judge_unknown(struct evidence *evidence, struct piece *piece)
{
	piece_settle(piece,
		     evidence->history.is_imported ? REASON_NOT_RECORDED : REASON_STATES_LOST);
	if (!cuda_calls_judge(evidence, piece) && !waiting_judge_call(evidence, piece))
		judge_by_range(evidence, piece);
}

static void judge_unborn(struct evidence *evidence, struct piece *piece)
{
	const struct thread_facts facts = history_facts(&evidence->history, piece->link.thread);

	if (!facts.creator || piece->end > facts.start) {
		piece->start = facts.creator ? MAX(piece->start, facts.start) : piece->start;
		judge_unknown(evidence, piece);
		return;
	}
	piece_settle(piece, REASON_STATES_LOST);
	piece->verdict = VERDICT_WOKEN;
	piece->other = facts.creator;
	piece->began = piece->start;
	piece->ended = facts.start;
}

static void judge_wait(struct evidence *evidence, struct piece *piece, const struct span *state)
{
	waiting_judge(evidence, piece, state);
	/* How the driver waits is its own affair, but a thread that holds its lock is not. */
	if (!in_memory_stall(evidence, piece) && piece->verdict != VERDICT_LOCKED)
		(void)cuda_calls_judge(evidence, piece);
}

struct piece piece_before(struct evidence *evidence, int64_t thread, int64_t start, int64_t end)
{
	struct piece piece = { start, end, .link.thread = thread };
	struct span state;

	if (!history_during(&evidence->history, thread, SERIES_STATE, &piece.start, end, &state)) {
		judge_unborn(evidence, &piece);
		return piece;
	}
	switch (state.state.state) {
	case STATE_RUNNING:
		if (!in_memory_stall(evidence, &piece) && !cuda_calls_judge(evidence, &piece))
			running_judge(evidence, &piece);
		break;
	case STATE_RUNNABLE:
		judge_runnable(evidence, &piece, &state);
		break;
	case STATE_SLEEPING:
	case STATE_BLOCKED:
		judge_wait(evidence, &piece, &state);
		break;
	case STATE_STOPPED:
		piece.link.stack = waiting_stack(evidence, thread, &state).stack.id;
		piece_settle(&piece, REASON_STOPPED);
		break;
	default:
		judge_unknown(evidence, &piece);
	}
	return piece;
}
