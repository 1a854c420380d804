/*
 * The offset is not known, so neither is which end belongs with which. Each pair of one name
 * votes for the difference of its ends, and the true pairs are those that agree.
 */
#include "correlate/merge/clock_error.h"
#include "correlate/nccl.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/why/rank_waits.h"

/* An input's first collectives are compared with this many of the reference's on either side. */
#define OWN_MAX       128
#define REFERENCE_MAX 384
/* Votes agree within this, or within a quarter of the usual time between two collectives. */
#define AGREEMENT_NS 1000000
#define MATCHES_MIN  3

struct end {
	int64_t time;
	int64_t name;
	int64_t start;
};

struct ballot {
	struct end own[OWN_MAX];
	struct end reference[2 * REFERENCE_MAX];
	int64_t votes[OWN_MAX * 2 * REFERENCE_MAX];
	size_t own_count;
	size_t reference_count;
	size_t vote_count;
};

/* What shows the ends: a GPU's kernels, or failing any of those, the waits of a main thread. */
struct witness_kind {
	const char *candidates; /* an input, the id of a GPU or a thread, and where to begin */
	/* Of id ?1, from the time ?2 on or back: the end, the name, the start and the stack. */
	const char *later;
	const char *earlier;
};

/* clang-format off */
#define SQL_LATER   " AND start_ns >= ?2 ORDER BY start_ns"
#define SQL_EARLIER " AND start_ns < ?2 ORDER BY start_ns DESC"
#define SQL_KERNELS \
	"SELECT start_ns + duration_ns, name_id, start_ns, NULL FROM gpu_op" \
	" WHERE gpu_id = ?1 AND name_id IN collective_name"
/* Ranks set up by the same quick calls, each in its own time. Those did not sleep. */
_Static_assert(STATE_SLEEPING == 3, "SQL_WAITS names the state by its number");
#define SQL_WAITS \
	"SELECT start_ns + duration_ns, 0, start_ns, stack_id FROM wait_stack w" \
	" WHERE thread_id = ?1 AND stack_id NOT NULL AND EXISTS (" \
	"  SELECT 1 FROM thread_state s WHERE s.thread_id = ?1 AND s.state = 3" \
	"    AND s.start_ns >= w.start_ns AND s.start_ns < w.start_ns + w.duration_ns)"

static const struct witness_kind kinds[] = {
	{
		"SELECT input, gpu_id, start_ns FROM input_gpu JOIN input ON id = input_gpu.input"
		" WHERE EXISTS (SELECT 1 FROM collective_name) ORDER BY gpu_id",
		SQL_KERNELS SQL_LATER, SQL_KERNELS SQL_EARLIER,
	}, {
		"SELECT input, t.id, s.start_ns FROM sighting s JOIN thread t ON t.id = s.id"
		" JOIN process p ON p.id = process_id"
		" WHERE is_thread AND s.traced AND tid = pid AND p.rank NOT NULL ORDER BY p.rank",
		SQL_WAITS SQL_LATER, SQL_WAITS SQL_EARLIER,
	},
};

/* Each input has one witness, and the first that is found is the reference. */
static const char tables_sql[] =
	"CREATE TEMP TABLE collective_name (id INTEGER PRIMARY KEY);"
	"INSERT INTO collective_name SELECT id FROM string"
	"  WHERE" SQL_IS_NCCL("text") ";"
	"CREATE TEMP TABLE witness (input INTEGER UNIQUE, id INTEGER, first INTEGER);"
	"CREATE TEMP VIEW reference AS"
	"  SELECT ifnull((SELECT input FROM witness ORDER BY rowid LIMIT 1), 1)";

/* Machines from one image may share a name, so it takes the boot too to tell a clock. */
static const char reference_sql[] =
	"CREATE TEMP TABLE clock (input INTEGER PRIMARY KEY, id INTEGER);"
	"INSERT INTO clock SELECT input, min(input) OVER (PARTITION BY ifnull(host, input), boot)"
	"  FROM (SELECT input, host, ifnull(boot, min(boot) OVER (PARTITION BY host)) AS boot"
	"    FROM surveyed);"
	"UPDATE input SET clock_error_ns = 0 WHERE id IN ("
	"  SELECT input FROM clock WHERE id = (SELECT id FROM clock WHERE input IN reference))";

static const char pairs_sql[] =
	"SELECT own.input, own.id, theirs.id, max(own.first, theirs.first)"
	" FROM witness own JOIN input ON input.id = own.input"
	" JOIN witness theirs ON theirs.input IN reference WHERE clock_error_ns IS NULL";

/* A file without collectives has the error of those of its clock that have some. */
static const char spread_sql[] =
	"UPDATE input SET clock_error_ns = measured.error_ns FROM ("
	"  SELECT input.id, max(clock_error_ns) OVER (PARTITION BY clock.id) AS error_ns"
	"  FROM input JOIN clock ON clock.input = input.id) measured"
	" WHERE measured.id = input.id AND clock_error_ns IS NULL";
/* clang-format on */

static size_t read_ends(struct traits *traits, const char *sql, int64_t witness, int64_t time,
			struct end *ends, size_t most)
{
	sqlite3_stmt *const rows =
		store_select(traits->store, sql, CELLS(INTEGER(witness), INTEGER(time)));
	size_t count = 0;

	while (count < most && store_next(traits->store, rows)) {
		const int64_t stack = sqlite3_column_int64(rows, 3);

		if (!stack || rank_waits_in(traits_of_stack(traits, stack).flags))
			ends[count++] = (struct end){ store_column_time(rows, 0),
						      sqlite3_column_int64(rows, 1),
						      store_column_time(rows, 2) };
	}
	/* An unfinished query would hold its table. The steps have given the results. */
	(void)sqlite3_reset(rows);
	return count;
}

static bool find_witnesses(struct traits *traits, const struct witness_kind *kind)
{
	struct store *const store = traits->store;
	sqlite3_stmt *const rows = store_select(store, kind->candidates, NULL, 0);
	bool found = false;

	while (store_next(store, rows)) {
		const int64_t id = sqlite3_column_int64(rows, 1);
		struct end first;

		if (!read_ends(traits, kind->later, id, sqlite3_column_int64(rows, 2), &first, 1))
			continue;
		store_run(store, "INSERT OR IGNORE INTO witness VALUES (?, ?, ?)",
			  CELLS(INTEGER(sqlite3_column_int64(rows, 0)), INTEGER(id),
				INTEGER(first.start)));
		found = true;
	}
	return found;
}

/* It also sorts ends, which begin with their time. */
static int compare_times(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

static int64_t median(int64_t *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare_times);
	return values[count / 2];
}

static int64_t agreement_ns(struct ballot *ballot)
{
	int64_t gaps[OWN_MAX];

	qsort(ballot->own, ballot->own_count, sizeof(*ballot->own), compare_times);
	for (size_t i = 1; i < ballot->own_count; i++)
		gaps[i - 1] = ballot->own[i].time - ballot->own[i - 1].time;

	const int64_t usual = median(gaps, ballot->own_count - 1);

	return MIN(usual / 4, AGREEMENT_NS);
}

static void vote(struct ballot *ballot)
{
	ballot->vote_count = 0;
	for (size_t i = 0; i < ballot->own_count; i++) {
		for (size_t j = 0; j < ballot->reference_count; j++) {
			if (ballot->own[i].name == ballot->reference[j].name)
				ballot->votes[ballot->vote_count++] =
					ballot->own[i].time - ballot->reference[j].time;
		}
	}
	qsort(ballot->votes, ballot->vote_count, sizeof(*ballot->votes), compare_times);
}

/* The most votes that agree. Steps of one length make ties, which go to the smallest offset. */
static size_t find_winners(struct ballot *ballot, int64_t **winners)
{
	const int64_t width = agreement_ns(ballot);
	int64_t *const votes = ballot->votes;
	size_t most = 0;

	*winners = votes;
	for (size_t first = 0, last = 0; last < ballot->vote_count; last++) {
		while (votes[last] - votes[first] > width)
			first++;

		const size_t count = last - first + 1;

		if (count > most || (count == most && llabs(votes[first]) < llabs(**winners))) {
			most = count;
			*winners = &votes[first];
		}
	}
	return most;
}

static void measure(struct traits *traits, const struct witness_kind *kind, struct ballot *ballot,
		    sqlite3_stmt *pair)
{
	const int64_t reference = sqlite3_column_int64(pair, 2);
	const int64_t from = sqlite3_column_int64(pair, 3);
	int64_t *winners;

	ballot->own_count = read_ends(traits, kind->later, sqlite3_column_int64(pair, 1), from,
				      ballot->own, OWN_MAX);
	ballot->reference_count =
		read_ends(traits, kind->earlier, reference, from, ballot->reference, REFERENCE_MAX);
	ballot->reference_count +=
		read_ends(traits, kind->later, reference, from,
			  ballot->reference + ballot->reference_count, REFERENCE_MAX);
	if (ballot->own_count < MATCHES_MIN)
		return;
	vote(ballot);

	const size_t count = find_winners(ballot, &winners);

	if (count < MAX(MATCHES_MIN, ballot->own_count / 3))
		return;
	for (size_t i = 0; i < count; i++)
		winners[i] = llabs(winners[i]);
	store_run(traits->store,
		  "UPDATE input SET clock_error_ns = ?, clock_matches = ? WHERE id = ?",
		  CELLS(INTEGER(median(winners, count)), INTEGER(count),
			INTEGER(sqlite3_column_int64(pair, 0))));
}

void clock_error_measure(struct store *store)
{
	struct ballot *const ballot = malloc(sizeof(*ballot));
	const struct witness_kind *kind = kinds;
	struct traits traits;

	if (!ballot) {
		store_fail(store, -ENOMEM);
		return;
	}
	traits_open(&traits, store);
	store_script(store, tables_sql);
	while (!find_witnesses(&traits, kind) && kind + 1 < kinds + ARRAY_SIZE(kinds))
		kind++;
	store_script(store, reference_sql);

	sqlite3_stmt *const pairs = store_select(store, pairs_sql, NULL, 0);

	while (store_next(store, pairs))
		measure(&traits, kind, ballot, pairs);
	store_script(store, spread_sql);
	traits_close(&traits);
	free(ballot);
}
