#include "correlate/thread_states.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/sorted_table.h"
#include "correlate/transitions_split.h"

struct wakeup {
	bool happened;
	uint8_t source;
	uint64_t waker;
};

/* What is known of a runnable thread's wait. */
struct cpu_wait {
	bool has_cpu;
	bool is_final; /* a long wait's own record outranks what the switches say */
	uint32_t cpu;
	uint64_t behind;
	uint64_t preempted_by;
	uint64_t throttled;
};

struct live_thread {
	int64_t id;
	int64_t start;
	bool open_at_start;
	bool exiting;
	int64_t exit_time;

	/* The current state. */
	int64_t since;
	int64_t left_cpu; /* or the start, if it has not been on one; -1 if not known */
	enum thread_state state;
	bool to_be_inferred; /* from the next transition */
	uint32_t cpu;
	struct cpu_wait wait;
	struct wakeup early_wakeup; /* one that came while the thread was still on its CPU */

	int64_t totals[STATE_DEAD];
	int64_t switches;
	int64_t max_runnable;
};

struct thread_states {
	struct store *store;
	struct ids *ids;
	struct transition_queue queue;
	struct key_map threads;
	struct row_sorter rows;
	int64_t watermark;
	int64_t end;
	bool lost_anything;
	uint64_t unexplained; /* contradictions that no known loss accounts for */
};

static const struct wakeup no_wakeup;
static const struct cpu_wait no_wait;

struct thread_states *thread_states_new(struct store *store, struct ids *ids)
{
	struct thread_states *const states = calloc(1, sizeof(*states));

	if (states)
		*states = (struct thread_states){ .store = store,
						  .ids = ids,
						  .rows = row_sorter_by(store, 2),
						  .watermark = -1,
						  .end = STORE_TIME_MAX };
	return states;
}

void thread_states_free(struct thread_states *states)
{
	if (!states)
		return;
	transition_queue_free(&states->queue);
	key_map_clear(&states->threads, free);
	row_sorter_free(&states->rows);
	free(states);
}

/* Writes the current state's row, which ends at `time`. */
static void close_state(struct thread_states *states, struct live_thread *thread, int64_t time,
			const struct wakeup *wakeup, enum unfinished unfinished)
{
	const int64_t duration = time - thread->since;

	if (duration <= 0)
		return;
	if (thread->open_at_start && thread->since == thread->start)
		unfinished |= OPEN_AT_START;

	const bool off_cpu = thread->state != STATE_RUNNING && thread->state != STATE_UNKNOWN &&
			     thread->left_cpu >= 0;
	const int64_t waker_id = ids_row(states->ids, ROW_THREAD, wakeup->waker);
	const struct cpu_wait *const wait =
		thread->state == STATE_RUNNABLE ? &thread->wait : &no_wait;
	const int64_t preempted_by_id = ids_row(states->ids, ROW_THREAD, wait->preempted_by);
	const int64_t behind_id = ids_row(states->ids, ROW_THREAD, wait->behind);
	const struct cell waited_for = wait->has_cpu ? INTEGER(wait->cpu) : NO_VALUE;
	const uint64_t throttled = MIN(wait->throttled, (uint64_t)duration);

	row_sorter_add(&states->rows,
		       CELLS(INTEGER(thread->id), INTEGER(thread->since), INTEGER(duration),
			     INTEGER(thread->state),
			     thread->state == STATE_RUNNING ? INTEGER(thread->cpu) : waited_for,
			     NONZERO(waker_id), NONZERO(wakeup->source), NONZERO(preempted_by_id),
			     off_cpu ? INTEGER(thread->since - thread->left_cpu) : NO_VALUE,
			     INTEGER(unfinished), NONZERO(behind_id), NONZERO(throttled)));
	thread->totals[thread->state] += duration;
	thread->switches += thread->state == STATE_RUNNING;
	if (thread->state == STATE_RUNNABLE)
		thread->max_runnable = MAX(thread->max_runnable, duration);
	thread->since = time;
}

static void change_state(struct thread_states *states, struct live_thread *thread, int64_t time,
			 const struct wakeup *wakeup, enum thread_state state)
{
	close_state(states, thread, time, wakeup, 0);
	thread->state = state;
	thread->wait = no_wait;
}

/* Says what state the thread must have been in. If it was in another, neither can be trusted. */
static void expect_state(struct thread_states *states, struct live_thread *thread,
			 enum thread_state state)
{
	if (thread->to_be_inferred) {
		thread->to_be_inferred = false;
		thread->state = state;
	} else if (thread->state != state && thread->state != STATE_UNKNOWN) {
		thread->state = STATE_UNKNOWN;
		states->unexplained++;
	}
}

static void forget_state(struct live_thread *thread)
{
	thread->state = STATE_UNKNOWN;
	thread->left_cpu = -1;
	thread->to_be_inferred = false;
	thread->early_wakeup = no_wakeup;
}

static void write_lifetime(struct thread_states *states, const struct live_thread *thread,
			   enum unfinished unfinished)
{
	const int64_t *const totals = thread->totals;

	if (thread->open_at_start)
		unfinished |= OPEN_AT_START;
	store_run(states->store,
		  "UPDATE thread SET start_ns = ?, end_ns = ?, unfinished = ?, traced = 1"
		  " WHERE id = ?",
		  CELLS(INTEGER(thread->start), INTEGER(thread->since), INTEGER(unfinished),
			INTEGER(thread->id)));
	store_run(states->store,
		  "INSERT OR REPLACE INTO thread_total VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
		  CELLS(INTEGER(thread->id), INTEGER(totals[STATE_UNKNOWN]),
			INTEGER(totals[STATE_RUNNING]), INTEGER(totals[STATE_RUNNABLE]),
			INTEGER(totals[STATE_SLEEPING]), INTEGER(totals[STATE_BLOCKED]),
			INTEGER(totals[STATE_STOPPED]), INTEGER(thread->switches),
			INTEGER(thread->max_runnable)));
}

static void switch_out(struct thread_states *states, struct live_thread *thread,
		       const struct transition *step)
{
	expect_state(states, thread, STATE_RUNNING);
	thread->cpu = step->cpu;
	change_state(states, thread, step->time, &no_wakeup, step->state);
	if (step->state == STATE_RUNNABLE)
		thread->wait = (struct cpu_wait){ .has_cpu = true,
						  .cpu = step->cpu,
						  .behind = step->other,
						  .preempted_by = step->other };
	thread->left_cpu = thread->since;
	if (step->state != STATE_DEAD)
		return;
	write_lifetime(states, thread, 0);
	key_map_remove(&states->threads, step->thread);
	free(thread);
}

static void queue_behind(struct cpu_wait *wait, const struct transition *step)
{
	wait->has_cpu = true;
	wait->cpu = step->cpu;
	wait->behind = step->other == step->thread ? 0 : step->other;
}

static void switch_in(struct thread_states *states, struct live_thread *thread,
		      const struct transition *step)
{
	/* The wake-up began on another CPU before the switch out, so the thread never slept. */
	const bool overtaken = state_is_waiting(thread->state) && thread->early_wakeup.happened;

	if (overtaken)
		thread->state = STATE_RUNNABLE;
	if (!thread->wait.is_final)
		queue_behind(&thread->wait, step);
	expect_state(states, thread, STATE_RUNNABLE);
	change_state(states, thread, step->time, overtaken ? &thread->early_wakeup : &no_wakeup,
		     STATE_RUNNING);
	thread->cpu = step->cpu;
	thread->early_wakeup = no_wakeup;
}

static void wake(struct thread_states *states, struct live_thread *thread,
		 const struct transition *step)
{
	const struct wakeup wakeup = { true, step->detail, step->other };

	if (thread->to_be_inferred && state_is_waiting(step->state))
		expect_state(states, thread, step->state);
	if (state_is_waiting(thread->state) ||
	    (thread->state == STATE_UNKNOWN && state_is_waiting(step->state)))
		change_state(states, thread, step->time, &wakeup, STATE_RUNNABLE);
	else if (thread->state != STATE_RUNNABLE)
		thread->early_wakeup = wakeup;
}

/* A look-up races with the hooks, so it only fills in what they have not said. */
static void look_up(struct thread_states *states, struct live_thread *thread,
		    const struct transition *step)
{
	if (thread->state != STATE_UNKNOWN || step->state == STATE_DEAD)
		return;
	if (thread->to_be_inferred)
		expect_state(states, thread, step->state);
	else
		change_state(states, thread, step->time, &no_wakeup, step->state);
	thread->cpu = step->cpu;
}

static struct live_thread *begin_thread(struct thread_states *states, const struct transition *step)
{
	struct live_thread *const thread =
		key_map_put_new(&states->threads, step->thread, sizeof(*thread));
	const enum thread_origin origin =
		step->kind == TRANSITION_BEGIN ? step->detail : ORIGIN_FOUND_LATE;

	if (!thread) {
		store_fail(states->store, -ENOMEM);
		return NULL;
	}
	thread->id = ids_row(states->ids, ROW_THREAD, step->thread);
	thread->start = thread->since = thread->left_cpu = step->time;
	thread->open_at_start = origin == ORIGIN_EXISTING || origin == ORIGIN_FOUND_LATE;
	thread->to_be_inferred = origin == ORIGIN_EXISTING;
	thread->cpu = step->cpu;
	/* The recording may have begun a little before the kernel's events did. */
	if (origin == ORIGIN_EXISTING && step->time > 0) {
		thread->start = thread->since = 0;
		close_state(states, thread, step->time, &no_wakeup, 0);
	}
	if (origin == ORIGIN_FORKED)
		thread->state = STATE_RUNNABLE;
	else if (origin == ORIGIN_LAUNCHED)
		thread->state = STATE_RUNNING;
	return thread;
}

static void apply(void *context, const struct transition *queued)
{
	struct thread_states *const states = context;
	struct transition step = *queued;
	struct live_thread *thread = key_map_get(&states->threads, step.thread);

	/* A step from before the watermark may belong to a thread that has ended since. */
	if (!thread && step.coverage != COVERAGE_NONE && step.time > states->watermark)
		thread = begin_thread(states, &step);
	if (!thread)
		return;
	step.time = MIN(step.time, states->end);
	if (step.coverage == COVERAGE_AFTER_GAP) {
		forget_state(thread);
		states->lost_anything = true;
	}
	switch (step.kind) {
	case TRANSITION_SWITCH_OUT:
		switch_out(states, thread, &step);
		break;
	case TRANSITION_SWITCH_IN:
		switch_in(states, thread, &step);
		break;
	case TRANSITION_WAKE:
		wake(states, thread, &step);
		break;
	case TRANSITION_LOOKED_UP:
		look_up(states, thread, &step);
		break;
	case TRANSITION_QUEUED_BEHIND:
		queue_behind(&thread->wait, &step);
		thread->wait.is_final = true;
		break;
	case TRANSITION_THROTTLED:
		thread->wait.throttled = step.other;
		break;
	case TRANSITION_EXIT:
		thread->exiting = true;
		thread->exit_time = step.time;
		break;
	default:
		break;
	}
}

static void release(struct thread_states *states, int64_t time)
{
	transition_queue_release(&states->queue, time, apply, states);
}

static void enqueue(void *context, enum transition_kind kind, uint64_t time, struct transition step)
{
	struct thread_states *const states = context;

	step.kind = (uint8_t)kind;
	step.time = MAX(store_time(states->store, time), 0);
	if (step.state > STATE_DEAD)
		step.state = STATE_UNKNOWN;
	if (transition_queue_is_full(&states->queue))
		release(states, STORE_TIME_MAX);
	if (step.thread && transition_queue_add(&states->queue, &step))
		store_fail(states->store, -ENOMEM);
}

void thread_states_put(struct thread_states *states, const struct record *record)
{
	if (record->kind != RECORD_WATERMARK) {
		transitions_split(&(struct transition_sink){ enqueue, states }, record);
		return;
	}

	const int64_t time = store_time(states->store, record->watermark.time);

	release(states, time);
	states->watermark = time;
}

static bool interrupt_thread(void *value, void *context)
{
	struct thread_states *const states = context;

	close_state(states, value, states->watermark, &no_wakeup, 0);
	forget_state(value);
	return true;
}

void thread_states_interrupt(struct thread_states *states)
{
	release(states, STORE_TIME_MAX);
	key_map_filter(&states->threads, interrupt_thread, states);
	states->lost_anything = true;
}

static bool finish_thread(void *value, void *context)
{
	struct thread_states *const states = context;
	struct live_thread *const thread = value;
	/* A parent can reap the job, and so end the recording, before its last switch. */
	const enum unfinished unfinished = thread->exiting ? 0 : OPEN_AT_END;
	/* Or that switch was lost, and then the thread ends when it was last seen. */
	const bool may_be_dead = thread->exiting && states->lost_anything;

	close_state(states, thread, may_be_dead ? thread->exit_time : states->end, &no_wakeup,
		    unfinished);
	write_lifetime(states, thread, unfinished);
	return true;
}

void thread_states_finish(struct thread_states *states, int64_t end)
{
	states->end = end;
	release(states, STORE_TIME_MAX);
	key_map_filter(&states->threads, finish_thread, states);
	sorted_table_write(&states->rows, "thread_state", TIES_KEEP_FIRST);
	if (states->unexplained && !states->lost_anything)
		store_diagnostic(
			states->store, SEVERITY_WARNING, "state-contradiction", states->unexplained,
			"the kernel did not report some state changes; that time is 'unknown'");
}
