#include "userspace/report/straggler.h"

#include <errno.h>

#include "userspace/report/units.h"

static const char host_sql[] = "SELECT host FROM processes WHERE process_id = ?"
			       " AND (SELECT count(DISTINCT host) FROM processes) > 1";

static struct figure duration(int64_t ns)
{
	return units_duration((double)ns);
}

static void name_rank(sqlite3_str *text, struct store *store, const struct rank *rank)
{
	sqlite3_stmt *const row = store_select(store, host_sql, CELLS(INTEGER(rank->process)));

	sqlite3_str_appendf(text, "rank %lld", (long long)rank->number);
	while (store_next(store, row))
		sqlite3_str_appendf(text, "%s%s", *reader_text(row, 0) ? " on " : "",
				    reader_text(row, 0));
}

static void say_least(sqlite3_str *text, const struct ranks *ranks)
{
	sqlite3_str_appendf(text, " waited %s of %s in collectives, and %s %s",
			    duration(ranks->least->waited_ns).text,
			    duration(ranks->span.end - ranks->span.start).text,
			    ranks->measured > 2 ? "the others typically" : "the other",
			    duration(ranks->usual_ns).text);
}

static void say_verdict(sqlite3_str *text, struct store *store, const struct ranks *ranks)
{
	sqlite3_str_appendall(text, ranks->straggling == STRAGGLING_CLEAR ? "Straggler: "
									  : "No clear straggler: ");
	switch (ranks->straggling) {
	case STRAGGLING_UNKNOWN:
		sqlite3_str_appendall(
			text,
			"no two ranks were seen waiting in NCCL, MPI or gloo in the same period");
		break;
	case STRAGGLING_EVEN:
		sqlite3_str_appendf(text, "the ranks waited from %s to %s of %s in collectives",
				    duration(ranks->least->waited_ns).text,
				    duration(ranks->most->waited_ns).text,
				    duration(ranks->span.end - ranks->span.start).text);
		break;
	case STRAGGLING_SEVERAL:
		name_rank(text, store, ranks->least);
		sqlite3_str_appendall(text, " and ");
		name_rank(text, store, ranks->next_least);
		sqlite3_str_appendf(
			text, " both waited little in collectives, %s and %s against up to %s",
			duration(ranks->least->waited_ns).text,
			duration(ranks->next_least->waited_ns).text,
			duration(ranks->most->waited_ns).text);
		break;
	case STRAGGLING_UNSEEN:
		name_rank(text, store, ranks->least);
		say_least(text, ranks);
		sqlite3_str_appendall(text, ", but some of its events were lost");
		break;
	case STRAGGLING_CLEAR:
		name_rank(text, store, ranks->least);
		sqlite3_str_appendall(text, ". It");
		say_least(text, ranks);
	}
	sqlite3_str_appendall(text, ".");
}

static char *verdict_of(struct store *store, const struct ranks *ranks)
{
	sqlite3_str *const text = sqlite3_str_new(NULL);

	say_verdict(text, store, ranks);
	if (ranks->straggling != STRAGGLING_UNKNOWN && (int64_t)ranks->measured < ranks->expected)
		sqlite3_str_appendf(text, " That is among %lld of the job's %lld ranks.",
				    (long long)ranks->measured, (long long)ranks->expected);

	char *const verdict = sqlite3_str_finish(text);

	if (!verdict)
		store_fail(store, -ENOMEM);
	return verdict;
}

void straggler_survey(struct store *store, struct window window, struct straggler *straggler)
{
	ranks_survey(store, window, &straggler->ranks);
	straggler->verdict =
		straggler->ranks.count > 1 ? verdict_of(store, &straggler->ranks) : NULL;
}

int straggler_find(struct reader *reader, struct straggler *straggler)
{
	struct store store = { .db = reader_database(reader) };

	straggler_survey(&store, filter_window(reader_filter(reader)), straggler);
	store_release(&store);
	return reader_check(reader, store.error);
}

void straggler_release(struct straggler *straggler)
{
	ranks_release(&straggler->ranks);
	sqlite3_free(straggler->verdict);
	straggler->verdict = NULL;
}

int straggler_print(struct reader *reader, struct output *output)
{
	struct straggler straggler = { 0 };
	int err = reader_has_several_ranks(reader) ? straggler_find(reader, &straggler) : 0;

	if (!err && straggler.verdict)
		err = output_paragraph(output, STYLE_TITLE, "%s", straggler.verdict);
	straggler_release(&straggler);
	return err;
}
