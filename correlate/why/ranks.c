#include "correlate/why/ranks.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/why/rank_waits.h"

/* A straggler costs the others at least these parts of the span, and of their wait. */
#define LEAST_PART_OF_SPAN 20
#define LEAST_PART_OF_WAIT 5
/* Less than this is a few samples, or the clocks' error. */
#define LEAST_LEAD_NS (20 * MILLISECOND)

/* clang-format off */
#define SQL_RANKED " FROM process p WHERE traced AND rank >= 0 "

/* Until a rank's waits are measured, it is the process that ran longest. */
static const char listed_sql[] =
	"SELECT rank, id, 0, -1, -1, 0, 0, 0, max(ifnull(("
	"    SELECT total(running_ns) FROM thread t JOIN thread_total ON thread_id = t.id"
	"    WHERE t.process_id = p.id), 0))"
	SQL_RANKED "GROUP BY rank ORDER BY rank";

static const char kept_sql[] =
	"SELECT rank, process_id, 0, ifnull(gpu_id, -1), ifnull(waited_ns, -1), unseen_ns, start_ns,"
	"  end_ns FROM rank_total ORDER BY rank";

static const char common_sql[] =
	"SELECT ifnull(max(start_ns), ?1), ifnull(min(end_ns), ?2) FROM ("
	"  SELECT min(start_ns) AS start_ns, max(end_ns) AS end_ns" SQL_RANKED "GROUP BY rank)";

static const char leader_sql[] =
	"SELECT t.id FROM process p JOIN thread t ON t.process_id = p.id WHERE p.id = ? AND t.traced"
	" ORDER BY t.tid = p.pid DESC, t.end_ns DESC LIMIT 1";

static const char expected_sql[] =
	"SELECT max(max(rank) + 1, ifnull("
	"  (SELECT CAST(value AS INTEGER) FROM property WHERE key = 'world_size'), 0))" SQL_RANKED;
/* clang-format on */

int64_t ranks_count(struct store *store)
{
	return store_query(store, "SELECT count(DISTINCT rank)" SQL_RANKED, NULL, 0);
}

static int compare_numbers(const void *number, const void *rank)
{
	const int64_t a = *(const int64_t *)number;
	const int64_t b = ((const struct rank *)rank)->number;

	return (a > b) - (a < b);
}

struct rank *ranks_find(const struct ranks *ranks, int64_t number)
{
	return ranks->count ? bsearch(&number, ranks->all, ranks->count, sizeof(*ranks->all),
				      compare_numbers)
			    : NULL;
}

static void read_ranks(struct store *store, const char *sql, size_t most, struct ranks *ranks)
{
	sqlite3_stmt *const rows = store_select(store, sql, NULL, 0);

	while (store_next(store, rows)) {
		const int64_t waited_ns = store_column_time(rows, 4);

		if (ranks->count < most)
			ranks->all[ranks->count++] = (struct rank){
				.number = sqlite3_column_int64(rows, 0),
				.process = sqlite3_column_int64(rows, 1),
				.gpu = sqlite3_column_int64(rows, 3),
				.waited_ns = MAX(waited_ns, RANK_UNKNOWN),
				.unseen_ns = store_column_duration(rows, 5),
				.span = { store_column_time(rows, 6), store_column_time(rows, 7) },
			};
	}
}

/* A rank that was recorded for less time would seem to have waited less. */
static struct window common_part(struct store *store, struct window window)
{
	sqlite3_stmt *const row =
		store_select(store, common_sql, CELLS(INTEGER(window.start), INTEGER(window.end)));

	while (store_next(store, row)) {
		const struct window common = { store_column_time(row, 0),
					       store_column_time(row, 1) };

		window = (struct window){ MAX(window.start, common.start),
					  MIN(window.end, common.end) };
	}
	return window;
}

static int compare_waits(const void *a, const void *b)
{
	const struct rank *const first = *(const struct rank *const *)a;
	const struct rank *const second = *(const struct rank *const *)b;

	return (first->waited_ns > second->waited_ns) - (first->waited_ns < second->waited_ns)
		       ?: (first > second) - (first < second);
}

static bool is_much(const struct ranks *ranks, int64_t lead_ns)
{
	return lead_ns >= (ranks->span.end - ranks->span.start) / LEAST_PART_OF_SPAN &&
	       lead_ns >= ranks->usual_ns / LEAST_PART_OF_WAIT && lead_ns >= LEAST_LEAD_NS;
}

static enum straggling judge(const struct ranks *ranks)
{
	const struct rank *const least = ranks->least;
	const int64_t lead_ns = ranks->usual_ns - least->waited_ns;

	/* Most of the ranks may be late, and then only those that wait for them stand out. */
	if (!is_much(ranks, lead_ns))
		return is_much(ranks, (ranks->most->waited_ns - least->waited_ns) / 2)
			       ? STRAGGLING_SEVERAL
			       : STRAGGLING_EVEN;
	if (ranks->next_least->waited_ns - least->waited_ns < lead_ns / 2)
		return STRAGGLING_SEVERAL;
	return is_much(ranks, lead_ns - least->unseen_ns) ? STRAGGLING_CLEAR : STRAGGLING_UNSEEN;
}

static void extend_span(struct ranks *ranks, struct window span)
{
	if (span.end <= span.start)
		return;
	ranks->span = ranks->span.end > ranks->span.start
			      ? (struct window){ MIN(span.start, ranks->span.start),
						 MAX(span.end, ranks->span.end) }
			      : span;
}

static void compare(struct store *store, struct ranks *ranks)
{
	const struct rank **const sorted = calloc(ranks->count + 1, sizeof(const struct rank *));

	if (!sorted) {
		store_fail(store, -ENOMEM);
		return;
	}
	for (struct rank *rank = ranks->all; rank < ranks->all + ranks->count; rank++) {
		rank->thread =
			rank->thread
				?: store_query(store, leader_sql, CELLS(INTEGER(rank->process)));
		extend_span(ranks, rank->span);
		if (rank->waited_ns != RANK_UNKNOWN)
			sorted[ranks->measured++] = rank;
	}
	qsort(sorted, ranks->measured, sizeof(const struct rank *), compare_waits);
	if (ranks->measured > 1 && ranks->span.end > ranks->span.start) {
		ranks->least = sorted[0];
		ranks->next_least = sorted[1];
		ranks->most = sorted[ranks->measured - 1];
		ranks->usual_ns = sorted[(ranks->measured + 1) / 2]->waited_ns;
		ranks->straggling = judge(ranks);
	}
	free(sorted);
}

void ranks_survey(struct store *store, struct window window, struct ranks *ranks)
{
	const size_t count = (size_t)ranks_count(store);
	const struct window whole = WHOLE_TIMELINE;

	*ranks = (struct ranks){ .all = count ? calloc(count, sizeof(*ranks->all)) : NULL };
	if (!ranks->all) {
		store_fail(store, count ? -ENOMEM : 0);
		return;
	}
	if (window.start == whole.start && window.end == whole.end)
		read_ranks(store, kept_sql, count, ranks);
	if (!ranks->count) {
		read_ranks(store, listed_sql, count, ranks);
		if (ranks->count)
			rank_waits_measure(store, common_part(store, window), ranks);
	}
	ranks->expected = store_query(store, expected_sql, NULL, 0);
	compare(store, ranks);
}

void ranks_release(struct ranks *ranks)
{
	free(ranks->all);
	*ranks = (struct ranks){ 0 };
}

static struct cell if_known(int64_t value)
{
	return value == RANK_UNKNOWN ? NO_VALUE : INTEGER(value);
}

void ranks_write(struct store *store)
{
	struct ranks ranks;

	if (ranks_count(store) < 2)
		return;
	ranks_survey(store, WHOLE_TIMELINE, &ranks);
	for (size_t i = 0; i < ranks.count; i++) {
		const struct rank *const rank = &ranks.all[i];
		const bool has_span = rank->span.end > rank->span.start;

		store_run(store, "INSERT INTO rank_total VALUES (?, ?, ?, ?, ?, ?, ?)",
			  CELLS(INTEGER(rank->number), INTEGER(rank->process), if_known(rank->gpu),
				if_known(rank->waited_ns), INTEGER(rank->unseen_ns),
				has_span ? INTEGER(rank->span.start) : NO_VALUE,
				has_span ? INTEGER(rank->span.end) : NO_VALUE));
	}
	ranks_release(&ranks);
}
