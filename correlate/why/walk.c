#include "correlate/why/walk.h"

#include "correlate/why/holders.h"

/* Each move at one instant is a wake-up, so only a damaged trace has many, or a loop. */
#define MOVES_AT_ONCE_MAX 64
/* A path that is further than this from an earlier wait is begun afresh there. */
#define CATCH_UP_PIECES_MAX 100000
/* A thread that waits again this soon after a time-out has only polled. */
#define POLL_AGAIN_NS (2 * MILLISECOND)
/* Holders and late ranks are explained within a piece, and can have waited for others. */
#define NESTING_MAX 128

/* What holds for all that is found on behalf of one waiter. */
struct brief {
	const struct chain *chain;
	enum cause cause; /* CAUSES, or what every reason counts as */
	int64_t process;  /* the explained thread's */
	bool stays;       /* the thread is the culprit, whatever it was doing */
	int64_t lock;     /* that it is taken to hold */
	unsigned int depth;
};

static void explain(struct walk *walk, const struct brief *brief, int64_t thread, int64_t start,
		    int64_t end);

static bool has_failed(const struct walk *walk)
{
	return walk->evidence->store->error;
}

static void extend(struct chain *longer, const struct chain *chain, struct link link)
{
	chain_copy(longer, chain);
	chain_extend(longer, link);
}

static void charge(struct walk *walk, const struct brief *brief, const struct piece *piece)
{
	struct blame blame = piece->blame;
	struct chain chain;

	extend(&chain, brief->chain, piece->link);
	if (brief->stays && brief->cause != CAUSES && blame.thread != piece->link.thread)
		blame = (struct blame){ .reason = blame.victim ? REASON_NO_CPU : blame.reason,
					.thread = piece->link.thread,
					.stack = piece->link.stack,
					.name = piece->link.name };
	if (brief->cause != CAUSES)
		blame.cause = brief->cause;
	else if (piece->in_collective)
		blame.cause = CAUSE_COLLECTIVE;
	walk->sink.charge(walk->sink.context, &blame, &chain, piece->start, piece->end);
}

static void explain_other(struct walk *walk, const struct brief *brief, const struct piece *piece,
			  int64_t other, enum cause cause)
{
	struct chain chain;
	const struct brief nested = {
		.chain = &chain,
		.cause = brief->cause == CAUSES ? cause : brief->cause,
		.process = brief->process,
		.stays = piece->verdict == VERDICT_LOCKED,
		.lock = piece->lock,
		.depth = brief->depth + 1,
	};

	extend(&chain, brief->chain, piece->link);
	explain(walk, &nested, other, piece->start, piece->end);
}

/* MPI spins, and what another host sends wakes a thread by an interrupt. */
static bool awaits_unseen_rank(const struct walk *walk, const struct piece *piece)
{
	const enum reason reason = piece->blame.reason;

	return piece->verdict == VERDICT_LATE_RANK ||
	       (walk->evidence->history.is_merged && piece->in_collective &&
		(reason == REASON_NETWORK || reason == REASON_TIME_OUT ||
		 reason == REASON_UNTRACED_WAKER || reason == REASON_NO_WAKER ||
		 reason == REASON_STILL_WAITING));
}

/*
 * A lock's holder is looked at only for as long as the wait lasts: what it did before is no concern
 * of the waiter's. In another process the GIL is no cause at all. Its holder is doing the work that
 * is being waited for.
 */
static void account(struct walk *walk, const struct brief *brief, const struct piece *piece)
{
	const bool goes_on = !brief->stays && brief->depth < NESTING_MAX;
	const int64_t late = goes_on && awaits_unseen_rank(walk, piece)
				     ? holders_late_rank(walk->evidence, piece)
				     : 0;

	if (late) {
		explain_other(walk, brief, piece, late, CAUSE_COLLECTIVE);
	} else if (piece->lock && piece->lock == brief->lock && piece->verdict == VERDICT_LOCKED &&
		   brief->depth < NESTING_MAX) {
		/* It was only ahead in the queue, and so somebody else had the lock. */
		struct brief same = *brief;

		same.depth++;
		explain(walk, &same, piece->other, piece->start, piece->end);
	} else if (goes_on && piece->verdict == VERDICT_LOCKED) {
		const bool is_cause =
			piece->blame.reason != REASON_GIL ||
			history_facts(&walk->evidence->history, piece->other).process ==
				brief->process;

		explain_other(walk, brief, piece, piece->other,
			      is_cause ? piece->blame.cause : CAUSES);
	} else {
		charge(walk, brief, piece);
	}
}

static void move(struct path *path, const struct piece *wait)
{
	chain_extend(&path->chain, wait->link);
	path->thread = wait->other == path->origin ? 0 : wait->other;
	path->in_collective |= wait->in_collective;
}

/* Takes the path back to `start`, or until it ends. With no brief, nothing is charged. */
static void follow(struct walk *walk, const struct brief *brief, struct path *path, int64_t start)
{
	unsigned int moves = 0;

	for (size_t pieces = 0; path->thread && path->time > start && !has_failed(walk); pieces++) {
		const struct piece piece =
			piece_before(walk->evidence, path->thread, start, path->time);

		if (piece.verdict == VERDICT_WOKEN && moves++ < MOVES_AT_ONCE_MAX) {
			move(path, &piece);
			continue;
		}
		if (brief) {
			struct brief here = *brief;

			here.chain = &path->chain;
			if (path->in_collective && here.cause == CAUSES)
				here.cause = CAUSE_COLLECTIVE;
			account(walk, &here, &piece);
		} else if (pieces > CATCH_UP_PIECES_MAX) {
			path->thread = 0;
		}
		moves = 0;
		path->time = piece.start;
	}
}

static struct path *find_path(struct walk *walk, const struct piece *wait)
{
	for (struct path *path = walk->paths; path < walk->paths + WALK_PATHS; path++) {
		if (path->origin == wait->link.thread && path->site == wait->site)
			return path;
	}
	return NULL;
}

static struct path *spare_path(struct walk *walk)
{
	struct path *oldest = walk->paths;

	for (struct path *path = walk->paths; path < walk->paths + WALK_PATHS; path++)
		oldest = path->last_used < oldest->last_used ? path : oldest;
	return oldest;
}

static void begin(struct walk *walk, const struct brief *brief, struct path *path,
		  const struct piece *wait)
{
	path->origin = wait->link.thread;
	path->site = wait->site;
	path->time = wait->ended;
	path->in_collective = false;
	chain_copy(&path->chain, brief->chain);
	move(path, wait);
	follow(walk, NULL, path, wait->end);
}

/* Whether the thread that this wait was really for had run out of work by a later time. */
static bool had_slack(struct walk *walk, const struct brief *brief, const struct piece *wait,
		      int64_t later)
{
	struct path own;

	begin(walk, brief, &own, wait);
	follow(walk, NULL, &own, wait->start + (wait->end - wait->start) / 2);
	if (!own.thread)
		return false;
	if (history_facts(&walk->evidence->history, own.thread).end < later)
		return true;

	const struct piece then = piece_before(walk->evidence, own.thread, later - 1, later);

	return then.verdict == VERDICT_WOKEN || then.blame.reason == REASON_STILL_WAITING ||
	       then.blame.reason == REASON_INTERRUPTED || then.blame.reason == REASON_SILENT_PIPE;
}

/* Between two waits. Waiting for a CPU is no work. */
static bool has_only_polled(struct walk *walk, int64_t thread, int64_t start, int64_t end)
{
	int64_t worked = 0;

	for (struct span state; worked + end - start > POLL_AGAIN_NS; end = state.start) {
		if (worked > POLL_AGAIN_NS ||
		    !history_before(&walk->evidence->history, thread, SERIES_STATE, end, &state) ||
		    state.end < end)
			return false;
		state.start = MAX(state.start, start);
		worked += state.state.state == STATE_RUNNABLE ? 0 : end - state.start;
	}
	return true;
}

/*
 * The path of the next wait from the same place may not have led back to the waiter yet. It takes
 * this wait too if that timed out, or was for a thread with time to spare: ending it sooner would
 * only have made the next one longer.
 */
static bool resume(struct walk *walk, const struct brief *brief, struct path *path,
		   const struct piece *wait)
{
	if (!path->thread || path->time < wait->end || !wait->site)
		return false;
	if (wait->verdict != VERDICT_WOKEN &&
	    !has_only_polled(walk, wait->link.thread, wait->ended, path->last_wait.start))
		return false;
	follow(walk, NULL, path, wait->end);
	return path->thread && (wait->verdict != VERDICT_WOKEN || wait->other == path->thread ||
				wait->ended == path->last_wait.end ||
				had_slack(walk, brief, wait, path->last_wait.end));
}

static void explain_wait(struct walk *walk, const struct brief *brief, struct piece wait)
{
	struct path *slot = find_path(walk, &wait);
	const bool is_resumed = slot && resume(walk, brief, slot, &wait);

	if (!is_resumed && wait.verdict != VERDICT_WOKEN) {
		charge(walk, brief, &wait);
		return;
	}
	slot = slot ?: spare_path(walk);
	if (!is_resumed)
		begin(walk, brief, slot, &wait);
	slot->last_wait = (struct window){ wait.began, wait.ended };
	slot->last_used = ++walk->uses;

	/* A late rank on the way has paths of its own, which may take this one's slot. */
	struct path path = *slot;

	follow(walk, brief, &path, wait.start);
	*slot = path;
	/* Lost events can lead a path back to a waiter that is still asleep. */
	wait.end = MIN(wait.end, path.time);
	if (wait.end > wait.start)
		charge(walk, brief, &wait);
}

static void explain(struct walk *walk, const struct brief *brief, int64_t thread, int64_t start,
		    int64_t end)
{
	while (end > start && !has_failed(walk)) {
		const struct piece piece = piece_before(walk->evidence, thread, start, end);
		const bool may_lead_on = piece.verdict == VERDICT_WOKEN ||
					 (piece.verdict == VERDICT_FINAL && piece.timed_out);

		if (may_lead_on && !brief->stays)
			explain_wait(walk, brief, piece);
		else
			account(walk, brief, &piece);
		end = piece.start;
	}
}

void walk_thread(struct walk *walk, int64_t thread, int64_t start, int64_t end)
{
	static const struct chain nobody;
	const struct brief brief = {
		.chain = &nobody,
		.cause = CAUSES,
		.process = history_facts(&walk->evidence->history, thread).process,
	};

	explain(walk, &brief, thread, start, end);
}

void walk_late_rank(struct walk *walk, struct link waiter, int64_t thread, int64_t start,
		    int64_t end)
{
	const struct chain chain = { 1, { waiter } };
	const struct brief brief = {
		.chain = &chain,
		.cause = CAUSE_COLLECTIVE,
		.process = history_facts(&walk->evidence->history, thread).process,
		.depth = 1,
	};

	explain(walk, &brief, thread, start, end);
}
