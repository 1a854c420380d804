#include "correlate/why/rank_waits.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/cover.h"
#include "correlate/nccl.h"

#define NS_PER_SECOND 1000000000
/* A shorter wait may have only its innermost frames, which do not say what it was part of. */
#define SHORT_WAIT_NS (80 * MICROSECOND)

/* What one process, or one process on one GPU, shows. */
struct candidate {
	struct rank rank;
	struct cover kernels;
	bool takes_part;
};

/* clang-format off */
#define SQL_NCCL_NAMES " SELECT id FROM string WHERE" SQL_IS_NCCL("text")

static const char kernels_sql[] =
	"SELECT rank, process_id, gpu_id, x.start_ns, duration_ns"
	" FROM gpu_op x CROSS JOIN process p ON p.id = process_id"
	" WHERE EXISTS (" SQL_NCCL_NAMES ") AND name_id IN (" SQL_NCCL_NAMES ") AND rank NOT NULL"
	" ORDER BY gpu_id, x.start_ns";

/* With no times, it may have been anywhere. */
static const char losses_sql[] =
	"SELECT rank, ifnull(x.start_ns, ?1), ifnull(x.end_ns, ?2), gpu_id"
	" FROM gpu_losses x LEFT JOIN process p ON p.id = process_id";

static const char leaders_sql[] =
	"SELECT rank, p.id, t.id FROM process p JOIN thread t ON t.process_id = p.id AND t.tid = p.pid"
	" WHERE t.traced AND rank NOT NULL";

/* Of rank ?1, the busiest main thread that has stacks and runs the program of process ?2. */
static const char peer_sql[] =
	"SELECT rank, p.id, t.id FROM process p JOIN thread t ON t.process_id = p.id AND t.tid = p.pid"
	" LEFT JOIN thread_total x ON x.thread_id = t.id"
	" WHERE t.traced AND rank = ?1 AND p.comm = (SELECT comm FROM process WHERE id = ?2)"
	"  AND (EXISTS (SELECT 1 FROM sample WHERE thread_id = t.id AND stack_id)"
	"    OR EXISTS (SELECT 1 FROM wait_stack WHERE thread_id = t.id AND stack_id))"
	" ORDER BY running_ns DESC LIMIT 1";

static const char states_sql[] =
	"SELECT start_ns, end_ns, stack_id, state = 'unknown' FROM thread_states"
	" WHERE thread_id = ? AND state <> 'running'";

static const char samples_sql[] = "SELECT time_ns, stack_id FROM sample WHERE thread_id = ?";
/* clang-format on */

static struct window within(struct window window, int64_t start, int64_t end)
{
	start = MAX(start, window.start);
	end = MIN(end, window.end);
	return (struct window){ start, MAX(end, start) };
}

/* Totals stay within the range of times, even if a damaged trace's rows overlap. */
static void add_ns(int64_t *total, struct window stretch)
{
	*total = MIN(*total + (stretch.end - stretch.start), STORE_TIME_MAX);
}

static void add_wait(struct rank *rank, struct window wait)
{
	if (wait.end == wait.start)
		return;
	rank->span = rank->waited_ns ? (struct window){ MIN(wait.start, rank->span.start),
							MAX(wait.end, rank->span.end) }
				     : wait;
	add_ns(&rank->waited_ns, wait);
}

/* A rank's shell and its loaders have its number too. It is the one that waited longest. */
static void propose(struct ranks *ranks, const struct candidate *candidate)
{
	struct rank *const rank = ranks_find(ranks, candidate->rank.number);

	if (rank && candidate->takes_part && candidate->rank.waited_ns > rank->waited_ns)
		*rank = candidate->rank;
}

static void add_kernel(struct candidate *candidate, struct window kernel)
{
	const int64_t covered = candidate->kernels.begun ? candidate->kernels.end : kernel.start;

	add_wait(&candidate->rank, within(kernel, covered, kernel.end));
	cover_add(&candidate->kernels, kernel.start, kernel.end);
}

static void add_losses(struct store *store, struct window window, struct ranks *ranks)
{
	sqlite3_stmt *const rows =
		store_select(store, losses_sql, CELLS(INTEGER(window.start), INTEGER(window.end)));

	while (store_next(store, rows)) {
		const bool is_anyones = sqlite3_column_type(rows, 0) == SQLITE_NULL;
		const struct window loss =
			within(window, store_column_time(rows, 1), store_column_time(rows, 2));

		for (struct rank *rank = ranks->all; rank < ranks->all + ranks->count; rank++) {
			if (rank->gpu == sqlite3_column_int64(rows, 3) &&
			    (is_anyones || rank->number == sqlite3_column_int64(rows, 0)))
				add_ns(&rank->unseen_ns, loss);
		}
	}
}

/* Returns whether any rank has NCCL kernels. Each has one candidate at a time. */
static bool measure_kernels(struct store *store, struct window window, struct ranks *ranks)
{
	struct candidate *const candidates = calloc(ranks->count, sizeof(*candidates));
	sqlite3_stmt *const rows = store_select(store, kernels_sql, NULL, 0);
	bool found = false;

	if (!candidates) {
		store_fail(store, -ENOMEM);
		return false;
	}
	while (store_next(store, rows)) {
		const struct rank *const rank = ranks_find(ranks, sqlite3_column_int64(rows, 0));
		const int64_t gpu = sqlite3_column_int64(rows, 2);
		const int64_t start = store_column_time(rows, 3);

		if (!rank)
			continue;

		struct candidate *const own = &candidates[rank - ranks->all];

		if (!own->takes_part || own->rank.gpu != gpu) {
			propose(ranks, own);
			*own = (struct candidate){
				.rank = { rank->number, sqlite3_column_int64(rows, 1), .gpu = gpu },
				.takes_part = found = true,
			};
		}
		add_kernel(own, within(window, start, start + store_column_duration(rows, 4)));
	}
	for (size_t i = 0; i < ranks->count; i++)
		propose(ranks, &candidates[i]);
	free(candidates);
	if (found)
		add_losses(store, window, ranks);
	return found;
}

static void add_stack(struct traits *traits, struct candidate *candidate, int64_t stack,
		      struct window stretch)
{
	const unsigned int flags = traits_of_stack(traits, stack).flags;

	candidate->takes_part |=
		(flags & (STACK_IN_COLLECTIVE | STACK_IN_IMPORT)) == STACK_IN_COLLECTIVE;
	if (rank_waits_in(flags) &&
	    !(flags & STACK_IS_CUT && stretch.end - stretch.start < SHORT_WAIT_NS))
		add_wait(&candidate->rank, stretch);
}

/* Gloo sleeps in a collective, and MPI spins. */
static void measure_thread(struct traits *traits, struct window window, int64_t period_ns,
			   struct candidate *candidate)
{
	struct store *const store = traits->store;
	const struct cell thread = INTEGER(candidate->rank.thread);
	sqlite3_stmt *rows = store_select(store, states_sql, CELLS(thread));

	while (store_next(store, rows)) {
		const struct window state =
			within(window, store_column_time(rows, 0), store_column_time(rows, 1));

		if (sqlite3_column_int(rows, 3))
			add_ns(&candidate->rank.unseen_ns, state);
		else
			add_stack(traits, candidate, sqlite3_column_int64(rows, 2), state);
	}
	rows = store_select(store, samples_sql, CELLS(thread));
	while (period_ns && store_next(store, rows)) {
		const int64_t time = store_column_time(rows, 0);

		add_stack(traits, candidate, sqlite3_column_int64(rows, 1),
			  within(window, time - period_ns, time));
	}
	/* An unfinished query would hold its table. The steps have given the results. */
	(void)sqlite3_reset(rows);
}

static void measure_leaders(struct traits *traits, struct window window, struct ranks *ranks,
			    sqlite3_stmt *leaders, bool take_part)
{
	const int64_t hz = store_query(
		traits->store, "SELECT value FROM property WHERE key = 'sample_hz'", NULL, 0);

	while (store_next(traits->store, leaders)) {
		struct candidate candidate = {
			.rank = { sqlite3_column_int64(leaders, 0),
				  sqlite3_column_int64(leaders, 1),
				  sqlite3_column_int64(leaders, 2), .gpu = RANK_UNKNOWN },
			.takes_part = take_part,
		};

		measure_thread(traits, window, hz > 0 ? NS_PER_SECOND / hz : 0, &candidate);
		propose(ranks, &candidate);
	}
}

/* The rank that is always last may pass through each collective between two samples. */
static void measure_threads(struct store *store, struct window window, struct ranks *ranks)
{
	const struct rank *longest = ranks->all;
	struct traits traits;

	traits_open(&traits, store);
	measure_leaders(&traits, window, ranks, store_select(store, leaders_sql, NULL, 0), false);
	for (size_t i = 0; i < ranks->count; i++)
		longest = ranks->all[i].waited_ns > longest->waited_ns ? &ranks->all[i] : longest;
	for (size_t i = 0; i < ranks->count && longest->waited_ns > 0; i++) {
		if (ranks->all[i].waited_ns == RANK_UNKNOWN)
			measure_leaders(&traits, window, ranks,
					store_select(store, peer_sql,
						     CELLS(INTEGER(ranks->all[i].number),
							   INTEGER(longest->process))),
					true);
	}
	traits_close(&traits);
}

/* Where collectives run on GPUs, the threads that launch them do not wait. */
void rank_waits_measure(struct store *store, struct window window, struct ranks *ranks)
{
	if (!measure_kernels(store, window, ranks))
		measure_threads(store, window, ranks);
}
