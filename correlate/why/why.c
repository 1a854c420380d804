#include "correlate/why/why.h"

#include <errno.h>

#include "correlate/durations.h"
#include "correlate/why/kept_answer.h"
#include "correlate/why/presence.h"
#include "correlate/why/walk.h"

/* The walk starts this long after the window, so that a wait that polls has its end in view. */
#define LOOK_AHEAD_NS (2000 * MILLISECOND)
/* An instance stands out if it is in the slowest tenth, and a fifth longer than the median. */
#define SLOW_PERCENTILE 90
#define SLOW_MARGIN     5

/* Stretches of threads' wall time, added up. */
struct account {
	struct walk walk;
	struct window window;
	struct window span;
	struct tally all;
	struct tally *group; /* NULL, or one that also counts the current stretch */
};

/* clang-format off */
static const char instances_sql[] =
	"DROP TABLE IF EXISTS temp.why_instance;"
	"CREATE TEMP TABLE why_instance (thread_id, start_ns, duration_ns)";
static const char named_ranges_sql[] =
	"SELECT thread_id, start_ns, duration_ns, depth NOT NULL FROM nvtx_range"
	" WHERE name_id IN (SELECT id FROM string WHERE text = ?1)"
	"  AND thread_id IN chosen_threads AND start_ns < ?3 AND start_ns + duration_ns > ?2"
	" ORDER BY thread_id, start_ns, duration_ns DESC";
/* clang-format on */

static void charge(void *context, const struct blame *blame, const struct chain *chain,
		   int64_t start, int64_t end)
{
	struct account *const account = context;
	struct store *const store = account->walk.evidence->store;
	struct blame final = *blame;

	/* To a thread, a launch is a call like any other. */
	if (final.cause == CAUSE_LAUNCH_LATENCY)
		final.cause = CAUSE_CUDA_API;
	if (final.reason == REASON_LAUNCH_CALL)
		final.reason = REASON_CUDA_CALL;
	start = MAX(start, account->window.start);
	end = MIN(end, account->window.end);
	if (end <= start)
		return;
	account->span = account->all.entries ? (struct window){ MIN(start, account->span.start),
								MAX(end, account->span.end) }
					     : (struct window){ start, end };
	tally_add(&account->all, store, &final, chain, start, end);
	if (account->group)
		tally_add(account->group, store, &final, chain, start, end);
}

static void open_account(struct account *account, struct evidence *evidence, struct window window)
{
	evidence_gather(evidence);
	*account = (struct account){ .walk = { evidence, { charge, account } },
				     .all.counts_runs = true,
				     .window = window };
}

static void add_stretch(void *context, int64_t thread, struct window stretch)
{
	struct account *const account = context;

	walk_thread(&account->walk, thread, MAX(stretch.start, account->window.start),
		    MIN(stretch.end, account->window.end + LOOK_AHEAD_NS));
}

static void close_account(struct account *account, struct answer *answer)
{
	answer->span = account->span;
	tally_end_episode(&account->all);
	findings_from(&answer->findings, &account->all, &account->walk.evidence->traits);
	tally_clear(&account->all);
}

static struct tally *same_tally(void *context, struct window gap)
{
	(void)gap;
	return context;
}

void why_conclude(struct evidence *evidence, const struct idle_survey *survey, struct tally *tally,
		  struct answer *answer)
{
	answer->span = survey->span;
	for (enum note note = 0; note < NOTES; note++)
		answer->notes[note] = survey->notes[note];
	findings_from(&answer->findings, tally, &evidence->traits);
	tally_clear(tally);
}

void why_gpu(struct evidence *evidence, int64_t gpu, struct window window, struct answer *answer)
{
	const struct window whole = WHOLE_TIMELINE;
	struct tally tally = { 0 };

	if (window.start == whole.start && window.end == whole.end &&
	    kept_answer_read(evidence->store, gpu, answer))
		return;

	const struct idle_survey survey = idle_explain(evidence, gpu, window, same_tally, &tally);

	why_conclude(evidence, &survey, &tally, answer);
}

void why_thread(struct evidence *evidence, int64_t thread, struct window window,
		struct answer *answer)
{
	const struct thread_facts facts = history_facts(&evidence->history, thread);
	struct account account;

	open_account(&account, evidence, window);
	add_stretch(&account, thread, (struct window){ facts.start, facts.end });
	close_account(&account, answer);
}

void why_function(struct evidence *evidence, const char *name, struct window window,
		  struct answer *answer)
{
	struct account account;

	open_account(&account, evidence, window);
	presence_visit(evidence, name, add_stretch, &account);
	close_account(&account, answer);
}

/* Returns how many there are. A range inside another of the same name would count twice. */
static int64_t find_instances(struct store *store, const char *name, struct window window,
			      struct durations *durations)
{
	store_script(store, instances_sql);

	sqlite3_stmt *const rows =
		store_select(store, named_ranges_sql,
			     CELLS(TEXT(name), INTEGER(window.start), INTEGER(window.end)));
	int64_t count = 0;

	for (int64_t last_thread = 0, covered_until = INT64_MIN; store_next(store, rows);) {
		const int64_t thread = sqlite3_column_int64(rows, 0);
		const int64_t start = store_column_time(rows, 1);
		const int64_t ns = store_column_duration(rows, 2);
		const bool is_inside = thread == last_thread && start < covered_until;

		covered_until = is_inside ? MAX(covered_until, start + ns) : start + ns;
		last_thread = thread;
		if (is_inside && sqlite3_column_int(rows, 3))
			continue;
		store_run(store, "INSERT INTO why_instance VALUES (?, ?, ?)",
			  CELLS(INTEGER(thread), INTEGER(start), INTEGER(ns)));
		if (!durations_add(durations, ns, 1))
			store_fail(store, -ENOMEM);
		count++;
	}
	durations_sort(durations);
	return store->error ? 0 : count;
}

static int64_t percentile(const struct durations *sorted, int64_t count, int64_t percent)
{
	return durations_at(sorted, (uint64_t)(count * percent / 100));
}

static void add_instances(struct account *account, struct instances *instances,
			  const struct durations *sorted, struct tally *slow, struct tally *usual)
{
	struct store *const store = account->walk.evidence->store;
	const int64_t count = instances->count;
	const int64_t median = instances->median_ns = percentile(sorted, count - 1, 50);
	const int64_t slow_from =
		MAX(percentile(sorted, count, SLOW_PERCENTILE), median + median / SLOW_MARGIN + 1);
	const int64_t usual_from = percentile(sorted, count - 1, 25);
	const int64_t usual_to = percentile(sorted, count - 1, 75);
	sqlite3_stmt *const rows =
		store_select(store, "SELECT * FROM why_instance ORDER BY rowid DESC", NULL, 0);

	while (store_next(store, rows)) {
		const int64_t start = store_column_time(rows, 1);
		const int64_t ns = store_column_duration(rows, 2);
		const bool is_whole =
			start >= account->window.start && start + ns <= account->window.end;

		account->group = NULL;
		if (is_whole && ns >= slow_from) {
			account->group = slow;
			instances->slow_count++;
		} else if (is_whole && ns >= usual_from && ns <= usual_to) {
			account->group = usual;
			instances->usual_count++;
		}
		if (ns >= instances->longest_ns) {
			instances->longest_ns = ns;
			instances->longest_start = start;
		}
		add_stretch(account, sqlite3_column_int64(rows, 0),
			    (struct window){ start, start + ns });
	}
}

void why_range(struct evidence *evidence, const char *name, struct window window,
	       struct answer *answer)
{
	struct store *const store = evidence->store;
	struct instances *const instances = &answer->instances;
	struct tally slow = { .counts_runs = true };
	struct tally usual = { 0 };
	struct durations durations = { 0 };
	struct account account;

	instances->count = find_instances(store, name, window, &durations);
	open_account(&account, evidence, window);
	if (instances->count)
		add_instances(&account, instances, &durations, &slow, &usual);
	durations_release(&durations);
	close_account(&account, answer);
	tally_end_episode(&slow);
	findings_from(&instances->slow, &slow, &evidence->traits);
	for (enum cause cause = 0; cause < CAUSES; cause++)
		instances->usual_ns[cause] = usual.causes[cause].ns;
	if (!instances->usual_count)
		instances->slow_count = 0;
	tally_clear(&slow);
	tally_clear(&usual);
}
