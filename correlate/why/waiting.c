#include "correlate/why/waiting.h"

#include <errno.h>

#include "correlate/hash.h"
#include "correlate/why/holders.h"
#include "correlate/why/running.h"

/* A fault is recorded as it ends, at most this long after its last wait. */
#define FAULT_TAIL_NS MILLISECOND
/* A process ends this soon after it has told its parent. */
#define EXIT_TAIL_NS (20 * MILLISECOND)

struct wait {
	const struct span *state;
	struct span call; /* all zeros outside a syscall */
	enum call_class class;
	enum file_class file;
	int64_t function;
	unsigned int stack_traits;
	struct thread_facts waker;
	bool is_interrupted; /* the waker only sent a signal */
};

struct span waiting_stack(struct evidence *evidence, int64_t thread, const struct span *state)
{
	struct span stack;

	if (history_before(&evidence->history, thread, SERIES_WAIT_STACK, state->start + 1,
			   &stack) &&
	    stack.end >= state->start)
		return stack;
	return (struct span){ 0 };
}

int64_t waiting_faulted_file(struct evidence *evidence, int64_t thread, int64_t time)
{
	struct span fault;

	return history_before(&evidence->history, thread, SERIES_FAULT, time + FAULT_TAIL_NS,
			      &fault) &&
			       fault.start >= time - FAULT_TAIL_NS
		       ? fault.fault.file
		       : 0;
}

/* REASONS if the call is not known to be on a stored file. */
static enum reason reason_of_file_call(enum call_class class, enum file_class file, bool has_file)
{
	if (has_file && file != FILE_STORED)
		return REASONS;
	switch (class) {
	case CALL_READ:
		return has_file ? REASON_FILE_READ : REASONS;
	case CALL_WRITE:
		return has_file ? REASON_FILE_WRITE : REASONS;
	case CALL_FILE_READ:
		return REASON_FILE_READ;
	case CALL_FILE_WRITE:
		return REASON_FILE_WRITE;
	case CALL_FILE_SYNC:
		return REASON_FILE_SYNC;
	case CALL_FILE_OTHER:
		return REASON_FILE_OTHER;
	default:
		return REASONS;
	}
}

static void describe_call(struct evidence *evidence, struct wait *wait)
{
	wait->class = traits_of_call(&evidence->traits, wait->call.syscall.name);
	wait->file = traits_of_file(&evidence->traits, wait->call.syscall.file);
}

static void settle_in_call(struct piece *piece, const struct wait *wait, enum reason reason)
{
	piece_settle(piece, reason);
	piece->blame.file = wait->call.syscall.file;
}

static bool find_call(struct evidence *evidence, enum series_kind kind, struct piece *piece,
		      struct wait *wait)
{
	if (!history_during(&evidence->history, piece->link.thread, kind, &piece->start, piece->end,
			    &wait->call))
		return false;
	describe_call(evidence, wait);
	return true;
}

/* A short call has only its innermost frames. The few that are sampled stand for the others. */
static int64_t whole_stack(struct evidence *evidence, int64_t thread, const struct span *call,
			   int64_t own)
{
	const unsigned int traits = traits_of_stack(&evidence->traits, own).flags;
	const bool is_whole = own && (traits & STACK_HAS_PYTHON || !(traits & STACK_IS_CUT));
	const int64_t whole = is_whole ? own : running_stack_within(evidence, thread, call);
	struct thread_memory *const memory = history_memory(&evidence->history, thread);

	if (memory && whole) {
		memory->file_call = call->syscall.name;
		memory->file_call_stack = whole;
	}
	return memory && memory->file_call == call->syscall.name ? memory->file_call_stack : own;
}

bool waiting_judge_file_call(struct evidence *evidence, struct piece *piece)
{
	const int64_t thread = piece->link.thread;
	struct wait wait = { 0 };

	if (!find_call(evidence, SERIES_LONG_SYSCALL, piece, &wait) ||
	    wait.call.end - wait.call.start < LONG_SYSCALL_NS)
		return false;

	const enum reason reason =
		reason_of_file_call(wait.class, wait.file, wait.call.syscall.file);
	const int64_t stack =
		reason == REASONS ? 0 : waiting_stack(evidence, thread, &wait.call).stack.id;

	if (reason == REASONS || traits_of_stack(&evidence->traits, stack).flags & STACK_ON_PIPE)
		return false;
	piece->link.name = wait.call.syscall.name;
	piece->link.stack = whole_stack(evidence, thread, &wait.call, stack);
	settle_in_call(piece, &wait, reason);
	return true;
}

bool waiting_judge_call(struct evidence *evidence, struct piece *piece)
{
	struct wait wait = { 0 };

	if (!find_call(evidence, SERIES_SYSCALL, piece, &wait))
		return false;

	enum reason reason = reason_of_file_call(wait.class, wait.file, wait.call.syscall.file);

	if (wait.class == CALL_SLEEP)
		reason = REASON_SLEEP;
	else if (wait.class == CALL_LOCK && evidence->history.is_imported)
		reason = REASON_LOCK;
	piece->link.name = wait.call.syscall.name;
	piece->link.stack = waiting_stack(evidence, piece->link.thread, &wait.call).stack.id;
	settle_in_call(piece, &wait, reason == REASONS ? piece->blame.reason : reason);
	return true;
}

static bool has_timed_out(const struct wait *wait)
{
	const int64_t result = wait->call.syscall.result;

	/* A call that was woken for nothing, and slept again, timed out only the last time. */
	if (wait->state->state.waker && wait->state->state.wake_source == WAKE_TASK)
		return false;
	if (wait->class == CALL_POLL)
		return result == 0;
	/* A timer's interrupt is the only one that ends a futex wait. */
	if (wait->class == CALL_FUTEX)
		return result == -ETIMEDOUT || wait->state->state.wake_source == WAKE_HARDIRQ;
	return wait->class != CALL_OTHER && result == -EAGAIN;
}

static bool was_woken_by_program(const struct wait *wait)
{
	return wait->state->state.waker && !wait->waker.is_kernel && !wait->is_interrupted;
}

static bool can_follow(const struct wait *wait)
{
	return was_woken_by_program(wait) && wait->waker.is_traced && !wait->waker.is_tracer;
}

static bool is_still_waiting(const struct thread_facts *thread, const struct span *state)
{
	return thread->outlives_trace && state->end >= thread->end;
}

/* A Python lock that another process releases is a signal. One that nobody does is a hang. */
static bool is_on_own_lock(struct evidence *evidence, const struct piece *piece,
			   const struct wait *wait)
{
	const struct thread_facts own = history_facts(&evidence->history, piece->link.thread);

	return wait->waker.process == own.process || wait->is_interrupted ||
	       is_still_waiting(&own, wait->state);
}

/* REASONS if the wait was for no lock. */
static enum reason reason_of_lock(struct evidence *evidence, const struct piece *piece,
				  const struct wait *wait)
{
	if (wait->class == CALL_LOCK ||
	    (wait->state->state.state == STATE_BLOCKED && was_woken_by_program(wait) &&
	     wait->stack_traits & STACK_ON_KERNEL_LOCK))
		return REASON_LOCK;
	if (wait->class != CALL_FUTEX)
		return REASONS;
	switch (traits_of_futex(&evidence->traits, wait->function, piece->link.stack)) {
	case FUTEX_GIL:
		return REASON_GIL;
	case FUTEX_LOCK:
		return REASON_LOCK;
	case FUTEX_PYTHON_LOCK:
		return is_on_own_lock(evidence, piece, wait) ? REASON_LOCK : REASONS;
	default:
		return REASONS;
	}
}

static void judge_lock(struct evidence *evidence, struct piece *piece, const struct wait *wait,
		       enum reason reason)
{
	int64_t holder = was_woken_by_program(wait) ? wait->state->state.waker : 0;

	if (reason == REASON_GIL)
		holder = holders_of_gil(evidence, piece->link.thread, wait->state, holder);
	settle_in_call(piece, wait, reason);
	if (!holder)
		return;
	piece->blame.thread = holder;
	piece->blame.stack = piece->blame.name = 0;
	piece->other = holder;
	piece->lock = reason == REASON_GIL ? -1 : wait->call.syscall.futex ?: wait->call.syscall.file;
	if (history_facts(&evidence->history, holder).is_traced)
		piece->verdict = VERDICT_LOCKED;
}

/* What the waiter's own call and kernel stack say, whoever woke it. REASONS if nothing. */
static enum reason reason_of_own(const struct wait *wait)
{
	const enum reason of_file =
		reason_of_file_call(wait->class, wait->file, wait->call.syscall.file);

	if (wait->stack_traits & STACK_IN_RECLAIM)
		return REASON_RECLAIM;
	/* CUPTI has no record of a call that has not returned. */
	if (wait->stack_traits & STACK_IN_CUDA_SYNC)
		return REASON_SYNC;
	if (wait->class == CALL_SLEEP || wait->file == FILE_TIMER)
		return REASON_SLEEP;
	/* A named pipe has a path like any file's. */
	if (wait->stack_traits & STACK_ON_PIPE ||
	    (wait->state->state.state == STATE_SLEEPING && can_follow(wait)))
		return REASONS;
	if (of_file != REASONS)
		return of_file;
	if (wait->stack_traits & STACK_IN_FAULT)
		return REASON_MAJOR_FAULT;
	return wait->stack_traits & STACK_IN_STORAGE ? REASON_FILE_OTHER : REASONS;
}

/* The same where the waker, if any, cannot be followed. */
static enum reason reason_of_dead_end(struct evidence *evidence, const struct piece *piece,
				      const struct wait *wait)
{
	const struct span *const state = wait->state;

	if (piece->timed_out)
		return REASON_TIME_OUT;
	if (wait->file == FILE_NETWORK || wait->stack_traits & STACK_IN_NETWORK ||
	    (wait->class == CALL_POLL && state->state.wake_source == WAKE_SOFTIRQ))
		return REASON_NETWORK;
	if (state->state.state == STATE_BLOCKED && wait->file == FILE_STORED)
		return REASON_FILE_OTHER;
	if (state->state.state == STATE_BLOCKED && !wait->call.syscall.name &&
	    waiting_faulted_file(evidence, piece->link.thread, state->end))
		return REASON_MAJOR_FAULT;
	if (wait->is_interrupted)
		return REASON_INTERRUPTED;
	if (was_woken_by_program(wait))
		return wait->waker.is_tracer ? REASON_TRACER : REASON_UNTRACED_WAKER;

	const struct thread_facts own = history_facts(&evidence->history, piece->link.thread);

	return is_still_waiting(&own, state) ? REASON_STILL_WAITING : REASON_NO_WAKER;
}

static bool fell_asleep_between(struct history *history, int64_t thread, int64_t start, int64_t end)
{
	struct span state = { .start = end };

	while (history_before(history, thread, SERIES_STATE, state.start, &state) &&
	       state.start > start) {
		if (state.state.state == STATE_SLEEPING)
			return true;
	}
	return false;
}

/* A signal is no answer to a wait, unless it is what was waited for or tells of a child's exit. */
static bool is_interrupted(struct history *history, int64_t thread, const struct wait *wait)
{
	const int64_t result = wait->call.syscall.result;

	if ((result != SPAN_NULL && result != -EINTR) || !wait->state->state.waker ||
	    wait->state->state.state != STATE_SLEEPING || wait->class == CALL_FOR_SIGNAL)
		return false;

	const bool is_child_exit = wait->waker.ppid == history_facts(history, thread).pid &&
				   wait->waker.end - wait->state->end < EXIT_TAIL_NS;

	return (!is_child_exit || wait->class == CALL_FUTEX || wait->class == CALL_LOCK) &&
	       !fell_asleep_between(history, thread, wait->state->start, wait->call.end);
}

static struct wait gather(struct evidence *evidence, struct piece *piece, const struct span *state)
{
	const int64_t thread = piece->link.thread;
	const struct span stack = waiting_stack(evidence, thread, state);
	const struct stack_traits traits = traits_of_stack(&evidence->traits, stack.stack.id);
	struct wait wait = { state, .function = stack.stack.function,
			     .stack_traits = traits.flags };

	if (!history_before(&evidence->history, thread, SERIES_SYSCALL, state->start + 1,
			    &wait.call) ||
	    wait.call.end <= state->start)
		wait.call = (struct span){ 0 };
	describe_call(evidence, &wait);
	if (state->state.waker)
		wait.waker = history_facts(&evidence->history, state->state.waker);
	wait.is_interrupted = is_interrupted(&evidence->history, thread, &wait);

	/* A futex call says little, and the library function around it says what it was for. */
	piece->link.name =
		wait.class == CALL_FUTEX && wait.function ? wait.function : wait.call.syscall.name;
	piece->link.stack = stack.stack.id;
	piece->began = state->start;
	piece->ended = state->end;
	piece->site = traits.site ?: hash_number((uint64_t)wait.call.syscall.name) | 1;
	piece->timed_out = has_timed_out(&wait);
	piece->in_collective = traits.flags & STACK_IN_COLLECTIVE;
	return wait;
}

static bool is_on_pipe(const struct wait *wait)
{
	return (wait->class == CALL_READ || wait->class == CALL_WRITE) &&
	       (wait->file == FILE_PIPE || wait->stack_traits & STACK_ON_PIPE);
}

/* A wrapper such as timeout starts its child and goes straight on to wait for SIGCHLD. */
static int64_t awaited_child(struct evidence *evidence, int64_t thread, const struct wait *wait)
{
	const int64_t child = holders_only_child(evidence, thread, wait->state->end);

	if (!child || wait->class == CALL_FOR_CHILD)
		return child;

	const struct thread_facts facts = history_facts(&evidence->history, child);

	if (facts.creator != thread ||
	    fell_asleep_between(&evidence->history, thread, facts.start, wait->state->start))
		return 0;
	return child;
}

/* No wake-up says whom it was for, but there may be just one thread that could have ended it. */
static enum reason judge_unanswered(struct evidence *evidence, struct piece *piece,
				    const struct wait *wait, enum reason reason)
{
	const int64_t thread = piece->link.thread;

	if (wait->class == CALL_FOR_CHILD || wait->class == CALL_FOR_SIGNAL) {
		piece->other = awaited_child(evidence, thread, wait);
		return piece->other ? REASON_FOR_THREAD : reason;
	}
	if (reason == REASON_NO_WAKER || !is_on_pipe(wait))
		return reason;

	const int64_t peer = holders_pipe_peer(evidence, thread, wait->call.syscall.file,
					       wait->class == CALL_READ);

	if (peer == SEVERAL_PEERS)
		return reason;
	if (peer && history_facts(&evidence->history, peer).end >= wait->state->end)
		piece->other = peer;
	return REASON_SILENT_PIPE;
}

void waiting_judge(struct evidence *evidence, struct piece *piece, const struct span *state)
{
	const struct wait wait = gather(evidence, piece, state);
	enum reason reason = reason_of_lock(evidence, piece, &wait);

	if (reason != REASONS) {
		judge_lock(evidence, piece, &wait, reason);
		return;
	}
	reason = reason_of_own(&wait);
	if (reason == REASONS && can_follow(&wait)) {
		piece->other = state->state.waker;
		reason = REASON_FOR_THREAD;
	} else if (reason == REASONS) {
		reason = reason_of_dead_end(evidence, piece, &wait);
	}
	if (reason == REASON_STILL_WAITING || reason == REASON_INTERRUPTED ||
	    reason == REASON_NO_WAKER)
		reason = judge_unanswered(evidence, piece, &wait, reason);
	if (piece->other)
		piece->verdict = VERDICT_WOKEN;
	settle_in_call(piece, &wait, reason);
	if (reason == REASON_MAJOR_FAULT)
		piece->blame.file = waiting_faulted_file(evidence, piece->link.thread, state->end);
	if (reason == REASON_UNTRACED_WAKER || reason == REASON_TRACER) {
		piece->blame.thread = state->state.waker;
		piece->blame.stack = piece->blame.name = 0;
	}
}
