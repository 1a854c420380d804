#include "correlate/why/idle.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/why/cuda_calls.h"
#include "correlate/why/gaps.h"
#include "correlate/why/walk.h"

/* Gaps are found forwards and explained backwards, this many at a time. */
#define BATCH_SIZE (1 << 16)

/* Work that starts later than this after its launch, on an idle GPU, was held up by something. */
#define LONGEST_LAUNCH_DELAY_NS MILLISECOND
/* A gap up to this long is what any sync costs. Up to the second it is, if the sync took longer. */
#define SYNC_GAP_NS         (100 * MICROSECOND)
#define LONGEST_SYNC_GAP_NS MILLISECOND
/* Launch-bound is this many gaps in a row, with the launch under way and little work between. */
#define LAUNCH_BOUND_GAPS    16
#define LAUNCH_BOUND_STEP_NS (500 * MICROSECOND)

struct idle {
	struct evidence *evidence;
	struct window window;
	int64_t clock_error_ns;
	idle_tally_fn tally_for;
	void *context;
	struct walk walk;
	struct idle_survey survey;

	const struct gap *gap;
	struct tally *tally;
	bool is_due_to_sync;
	bool is_sync_needless;
	struct piece sync;

	struct note_total run; /* of launch-bound gaps */
	int64_t run_start;

	size_t batch_size;
	struct gap batch[BATCH_SIZE];
};

/* A copy that is itself the awaited work cannot be waiting for the GPU, which is idle. */
static void judge_own_copy(const struct gap *gap, struct blame *blame)
{
	blame->reason = gap->ends_in_pageable_copy ? REASON_PAGEABLE_COPY : REASON_LAUNCH_CALL;
	blame->cause = reason_cause(blame->reason);
}

static void charge(void *context, const struct blame *blame, const struct chain *chain,
		   int64_t start, int64_t end)
{
	struct idle *const idle = context;
	const struct gap *const gap = idle->gap;
	struct blame final = *blame;

	if (final.cause == CAUSE_GPU_SYNC && final.reason == REASON_BLOCKING_COPY &&
	    gap->kind == GAP_BEFORE_LAUNCH && gap->launch.start >= gap->start &&
	    start >= gap->launch.start)
		judge_own_copy(gap, &final);
	if (idle->is_due_to_sync && final.thread == gap->launch.thread &&
	    (final.cause == CAUSE_CPU || final.cause == CAUSE_LAUNCH_LATENCY ||
	     final.reason == REASON_NOT_RECORDED))
		final = idle->sync.blame;
	start = MAX(start, idle->window.start);
	end = MIN(end, idle->window.end);
	if (end <= start)
		return;
	tally_add(idle->tally, idle->evidence->store, &final, chain, start, end);
	if (idle->is_sync_needless && final.cause == CAUSE_GPU_SYNC)
		idle->survey.notes[NOTE_NEEDLESS_SYNC].ns += end - start;
}

static void charge_plainly(struct idle *idle, int64_t thread, enum reason reason, int64_t start)
{
	const struct blame blame = blame_on(thread, reason);
	struct chain chain;

	chain.length = 0;
	if (idle->gap->waiter)
		chain_extend(&chain, (struct link){ .thread = idle->gap->waiter });
	if (thread)
		chain_extend(&chain, (struct link){ .thread = thread });
	charge(idle, &blame, &chain, start, idle->gap->end);
}

static int64_t launched_by(const struct gap *gap)
{
	return MAX(MIN(gap->launch.end, gap->end), gap->start);
}

static int64_t ns_in_window(const struct idle *idle, const struct gap *gap)
{
	return MIN(gap->end, idle->window.end) - MAX(gap->start, idle->window.start);
}

/* With no sync, the little that the thread did between two launches would have cost the GPU
 * nothing. */
static void look_for_sync(struct idle *idle, const struct gap *gap)
{
	const int64_t ns = gap->end - gap->start;
	const struct window before_launch = { gap->start, gap->launch.start };

	idle->is_due_to_sync = ns <= LONGEST_SYNC_GAP_NS && gap->launch.start > gap->start &&
			       cuda_calls_find_sync(idle->evidence, gap->launch.thread,
						    before_launch, &idle->sync) &&
			       ns <= MAX(SYNC_GAP_NS, idle->sync.end - idle->sync.start);
	idle->is_sync_needless = idle->is_due_to_sync && idle->sync.blame.reason == REASON_SYNC &&
				 !gap->follows_download;
	idle->survey.notes[NOTE_NEEDLESS_SYNC].count += idle->is_sync_needless;
}

static enum reason reason_of_delay(const struct gap *gap)
{
	if (gap->follows_stream_wait)
		return REASON_STREAM_WAIT;
	return gap->end - launched_by(gap) <= LONGEST_LAUNCH_DELAY_NS ? REASON_LAUNCH_DELAY
								      : REASON_QUEUED;
}

/* The GPU is not known to be idle, but a thread that waits for it shows where it may have hung. */
static void explain_loss(struct idle *idle, const struct gap *gap)
{
	static const struct chain nobody;
	const struct blame lost = blame_on(0, REASON_GPU_LOST);
	int64_t end = gap->end;

	while (gap->launch.thread && end > gap->start && !idle->evidence->store->error) {
		struct piece piece =
			piece_before(idle->evidence, gap->launch.thread, gap->start, end);

		if (piece.blame.cause == CAUSE_GPU_SYNC) {
			piece_settle(&piece, REASON_GPU_AWAITED);
			charge(idle, &piece.blame, &(struct chain){ 1, { piece.link } },
			       piece.start, end);
		} else {
			charge(idle, &lost, &nobody, piece.start, end);
		}
		end = piece.start;
	}
	charge(idle, &lost, &nobody, gap->start, end);
}

static void explain_gap(struct idle *idle, const struct gap *gap)
{
	const int64_t thread = gap->launch.thread;

	if (gap->kind == GAP_LOST) {
		explain_loss(idle, gap);
	} else if (gap->kind == GAP_COLLECTIVE) {
		const int64_t launched = thread ? launched_by(gap) : gap->start;

		charge_plainly(idle, thread, thread ? REASON_LATE_GPU : REASON_COLLECTIVE,
			       launched);
		walk_late_rank(&idle->walk, (struct link){ .thread = gap->waiter }, thread,
			       gap->start, launched);
	} else if (gap->end - gap->start < idle->clock_error_ns) {
		charge_plainly(idle, 0, REASON_CLOCK_ERROR, gap->start);
	} else if (!thread) {
		charge_plainly(idle, 0, REASON_NO_LAUNCH, gap->start);
	} else if (gap->kind == GAP_OPEN) {
		walk_thread(&idle->walk, thread, gap->start, gap->end);
	} else {
		look_for_sync(idle, gap);
		if (launched_by(gap) < gap->end)
			charge_plainly(idle, thread, reason_of_delay(gap), launched_by(gap));
		if (launched_by(gap) > gap->start)
			walk_thread(&idle->walk, thread, gap->start, launched_by(gap));
	}
}

static void end_run(struct idle *idle)
{
	if (idle->run.count >= LAUNCH_BOUND_GAPS) {
		idle->survey.notes[NOTE_LAUNCH_BOUND].count++;
		idle->survey.notes[NOTE_LAUNCH_BOUND].ns += idle->run.ns;
	}
	idle->run = (struct note_total){ 0 };
}

static void extend_run(struct idle *idle, const struct gap *gap)
{
	const bool is_bound = gap->kind == GAP_BEFORE_LAUNCH && gap->launch.thread &&
			      gap->launch.end > gap->start && !idle->is_due_to_sync;

	if (idle->is_due_to_sync || llabs(idle->run_start - gap->start) > LAUNCH_BOUND_STEP_NS)
		end_run(idle);
	if (!is_bound || gap->end - gap->start > LAUNCH_BOUND_STEP_NS)
		return;
	idle->run.count++;
	idle->run.ns += ns_in_window(idle, gap);
	idle->run_start = gap->start;
}

static void explain_batch(struct idle *idle)
{
	while (idle->batch_size) {
		const struct gap *const gap = &idle->batch[--idle->batch_size];

		idle->gap = gap;
		idle->tally =
			idle->tally_for(idle->context, (struct window){ gap->start, gap->end });
		idle->is_due_to_sync = idle->is_sync_needless = false;
		explain_gap(idle, gap);
		tally_end_episode(idle->tally);
		extend_run(idle, gap);
	}
	end_run(idle);
}

static void add_to_batch(void *context, const struct gap *gap)
{
	struct idle *const idle = context;

	idle->batch[idle->batch_size++] = *gap;
	if (idle->batch_size == BATCH_SIZE)
		explain_batch(idle);
}

struct idle_survey idle_explain(struct evidence *evidence, int64_t gpu, struct window window,
				idle_tally_fn tally_for, void *context)
{
	struct idle *const idle = calloc(1, sizeof(*idle));

	if (!idle) {
		store_fail(evidence->store, -ENOMEM);
		return (struct idle_survey){ 0 };
	}
	evidence_gather(evidence);
	idle->evidence = evidence;
	idle->window = window;
	idle->clock_error_ns = store_query(
		evidence->store,
		"SELECT max(ifnull(bracket_error_ns, 0), ifnull(causality_error_ns, 0)) FROM gpu"
		" WHERE id = ?",
		CELLS(INTEGER(gpu)));
	idle->tally_for = tally_for;
	idle->context = context;
	idle->walk.evidence = evidence;
	idle->walk.sink = (struct walk_sink){ .charge = charge, .context = idle };

	const struct gap_survey gaps = gaps_sweep(evidence, gpu, window, add_to_batch, idle);

	explain_batch(idle);

	struct idle_survey survey = idle->survey;

	free(idle);
	survey.span = gaps.span;
	survey.notes[NOTE_PAGEABLE_COPY] =
		(struct note_total){ gaps.pageable_copies, gaps.pageable_call_ns };
	return survey;
}
