#include "correlate/why/holders.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/why/running.h"
#include "correlate/why/waiting.h"

/* Between two waits for the GIL, a thread that has not got it runs for microseconds. */
#define GIL_RETRY_NS MILLISECOND
#define RANKS_MAX    4096

/* clang-format off */
static const char siblings_sql[] =
	"SELECT id FROM thread"
	" WHERE process_id = ?1 AND id <> ?2 AND traced AND start_ns <= ?3 AND end_ns >= ?3";

static const char only_child_sql[] =
	"SELECT max(t.id) FROM process p JOIN thread t ON t.process_id = p.id AND t.tid = p.pid"
	" JOIN process parent ON parent.id = ?1 AND parent.pid = p.ppid AND parent.host IS p.host"
	" WHERE t.traced AND t.start_ns < ?2 AND t.end_ns >= ?2 HAVING count(*) = 1";

static const char pipe_peer_sql[] =
	"SELECT iif(count(*) > 1, ?4, max(t.id)) FROM thread t JOIN process p ON p.id = t.process_id"
	" WHERE t.id <> ?1 AND t.id IN (SELECT thread_id FROM syscall_total"
	"   WHERE file_id IN (SELECT id FROM file WHERE path = (SELECT path FROM file WHERE id = ?2))"
	"   AND iif(?3, written_bytes, read_bytes) > 0)"
	" AND p.host IS (SELECT host FROM process"
	"   WHERE id = (SELECT process_id FROM thread WHERE id = ?1))";

static const char leaders_sql[] =
	"SELECT t.id FROM process p JOIN thread t ON t.process_id = p.id AND t.tid = p.pid"
	" WHERE t.traced";

/* Even the rank that never waits is seen in MPI as it starts or ends, or at a send. */
static const char leader_stacks_sql[] =
	"SELECT * FROM (SELECT stack_id FROM wait_stack WHERE thread_id = ?1 LIMIT 5000)"
	" UNION SELECT * FROM (SELECT stack_id FROM sample WHERE thread_id = ?1 LIMIT 5000)";
/* clang-format on */

/* How sure it is that a thread held the GIL: it wanted a CPU, and was in Python. 0 is least. */
static int claim_to_gil(struct evidence *evidence, int64_t thread, const struct span *wait)
{
	const int64_t middle = wait->start + (wait->end - wait->start) / 2;
	struct span state;

	if (!history_before(&evidence->history, thread, SERIES_STATE, middle, &state) ||
	    (state.state.state != STATE_RUNNING && state.state.state != STATE_RUNNABLE))
		return 0;

	const int64_t stack =
		running_nearby_stack(evidence,
				     &(struct piece){ .end = middle, .link.thread = thread })
			?: waiting_stack(evidence, thread, &state).stack.id;
	const unsigned int traits = traits_of_stack(&evidence->traits, stack).flags;

	if (!(traits & STACK_HAS_PYTHON))
		return 0;
	return traits & STACK_IN_INTERPRETER ? 2 : 1;
}

/* Native code may run with or without the GIL, so two such threads leave it open. */
static int64_t search_for_gil(struct evidence *evidence, int64_t thread, const struct span *wait)
{
	struct store *const store = evidence->store;
	const int64_t process = history_facts(&evidence->history, thread).process;
	sqlite3_stmt *const siblings =
		store_select(store, siblings_sql,
			     CELLS(INTEGER(process), INTEGER(thread), INTEGER(wait->start)));
	int64_t holder = 0;
	int best = 0;

	while (store_next(store, siblings)) {
		const int64_t sibling = sqlite3_column_int64(siblings, 0);
		const int claim = claim_to_gil(evidence, sibling, wait);

		if (claim >= best)
			holder = claim > best ? sibling : 0;
		best = MAX(best, claim);
	}
	return holder;
}

int64_t holders_of_gil(struct evidence *evidence, int64_t thread, const struct span *wait,
		       int64_t waker)
{
	struct thread_memory *memory = history_memory(&evidence->history, thread);
	struct span between;
	int64_t holder = waker;

	if (!memory)
		return 0;

	const struct thread_memory later = *memory;

	/* The next wait was looked at first. Time spent runnable does not part the two. */
	if (!holder && later.gil_wait_start >= wait->start &&
	    history_before(&evidence->history, thread, SERIES_STATE, wait->end + 1, &between) &&
	    later.gil_wait_start - between.end < GIL_RETRY_NS &&
	    between.state.state == STATE_RUNNABLE)
		holder = later.gil_holder;
	if (!holder)
		holder = search_for_gil(evidence, thread, wait);
	memory = history_memory(&evidence->history, thread);
	if (memory) {
		memory->gil_holder = holder;
		memory->gil_wait_start = wait->start;
	}
	return holder;
}

int64_t holders_only_child(struct evidence *evidence, int64_t thread, int64_t time)
{
	const int64_t parent = history_facts(&evidence->history, thread).process;

	return store_query(evidence->store, only_child_sql, CELLS(INTEGER(parent), INTEGER(time)));
}

/* The query reads a whole table, and a timer's signal can interrupt one wait after another. */
int64_t holders_pipe_peer(struct evidence *evidence, int64_t thread, int64_t pipe, bool has_written)
{
	struct thread_memory *const memory = history_memory(&evidence->history, thread);

	if (!memory)
		return 0;
	if (memory->pipe != pipe)
		memory->pipe_peer =
			store_query(evidence->store, pipe_peer_sql,
				    CELLS(INTEGER(thread), INTEGER(pipe), INTEGER(has_written),
					  INTEGER(SEVERAL_PEERS)));
	memory->pipe = pipe;
	return memory->pipe_peer;
}

/* Within one recording, any rank but MPI's is reached through its wake-ups. */
static unsigned int library_trait(const struct evidence *evidence)
{
	return evidence->history.is_merged ? STACK_IN_COLLECTIVE : STACK_IN_MPI;
}

static bool uses_collectives(struct evidence *evidence, int64_t thread)
{
	struct store *const store = evidence->store;
	sqlite3_stmt *const stacks = store_select(store, leader_stacks_sql, CELLS(INTEGER(thread)));
	unsigned int traits = 0;

	while (store_next(store, stacks))
		traits |= traits_of_stack(&evidence->traits, sqlite3_column_int64(stacks, 0)).flags;
	return traits & library_trait(evidence);
}

static void find_ranks(struct evidence *evidence)
{
	struct store *const store = evidence->store;
	sqlite3_stmt *const leaders = store_select(store, leaders_sql, NULL, 0);

	evidence->rank_threads = calloc(RANKS_MAX, sizeof(*evidence->rank_threads));
	if (!evidence->rank_threads)
		store_fail(store, -ENOMEM);
	while (evidence->rank_threads && store_next(store, leaders)) {
		const int64_t leader = sqlite3_column_int64(leaders, 0);

		if (evidence->rank_thread_count < RANKS_MAX && uses_collectives(evidence, leader))
			evidence->rank_threads[evidence->rank_thread_count++] = leader;
	}
}

static bool is_outside(struct evidence *evidence, int64_t thread, int64_t time)
{
	struct span state;

	if (!history_before(&evidence->history, thread, SERIES_STATE, time, &state) ||
	    state.end < time)
		return false;

	const int64_t stack =
		state.state.state == STATE_RUNNING
			? running_nearby_stack(
				  evidence, &(struct piece){ .end = time, .link.thread = thread })
			: waiting_stack(evidence, thread, &state).stack.id;

	return stack &&
	       !(traits_of_stack(&evidence->traits, stack).flags & library_trait(evidence));
}

/* Walking backwards, the first rank that is found outside was the last to come, so it is kept. */
int64_t holders_late_rank(struct evidence *evidence, const struct piece *piece)
{
	const int64_t thread = piece->link.thread;
	const int64_t process = history_facts(&evidence->history, thread).process;
	const int64_t middle = piece->end - (piece->end - piece->start) / 2;
	struct thread_memory *memory = history_memory(&evidence->history, thread);
	int64_t late = memory ? memory->late_rank : 0;

	if (late && is_outside(evidence, late, middle))
		return late;
	if (!evidence->rank_threads)
		find_ranks(evidence);
	late = 0;
	for (size_t i = 0; !late && i < evidence->rank_thread_count; i++) {
		const int64_t rank = evidence->rank_threads[i];

		if (history_facts(&evidence->history, rank).process != process &&
		    is_outside(evidence, rank, middle))
			late = rank;
	}
	memory = history_memory(&evidence->history, thread);
	if (memory)
		memory->late_rank = late;
	return late;
}
