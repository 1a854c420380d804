#include "correlate/why/kept_answer.h"

#include <errno.h>

/* Raise it when a rule changes, or the order of what is moved below, or of an enum in it. */
#define ANALYSIS_VERSION 1

/* The answer is a list of numbers. One description serves to write it and to read it. */
struct transfer {
	struct store *store;
	int64_t gpu;
	int64_t position;
	sqlite3_stmt *rows; /* NULL for writing */
};

/* Reading gives the lowest value in place of one that is missing or out of bounds. */
static int64_t move(struct transfer *transfer, int64_t value, int64_t lowest, int64_t highest)
{
	if (!transfer->rows) {
		store_run(transfer->store, "INSERT INTO gpu_answer VALUES (?, ?, ?)",
			  CELLS(INTEGER(transfer->gpu), INTEGER(transfer->position++),
				INTEGER(value)));
		return value;
	}
	value = store_next(transfer->store, transfer->rows)
			? sqlite3_column_int64(transfer->rows, 0)
			: INT64_MIN;
	if (value >= lowest && value <= highest)
		return value;
	store_fail(transfer->store, -EBADMSG);
	return lowest;
}

static void move_all(struct transfer *transfer, int64_t *const *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		*numbers[i] = move(transfer, *numbers[i], -2 * STORE_TIME_MAX, 2 * STORE_TIME_MAX);
}

#define MOVE(transfer, ...) \
	move_all(transfer, (int64_t *[]){ __VA_ARGS__ }, ARRAY_SIZE(((int64_t *[]){ __VA_ARGS__ })))

static size_t move_count(struct transfer *transfer, size_t count, int64_t lowest, int64_t highest)
{
	return (size_t)move(transfer, (int64_t)count, lowest, highest);
}

static void move_culprit(struct transfer *transfer, struct culprit *culprit)
{
	struct blame *const blame = &culprit->blame;
	struct chain *const chain = &culprit->chain;

	blame->cause = (enum cause)move(transfer, blame->cause, 0, CAUSES - 1);
	blame->reason = (enum reason)move(transfer, blame->reason, 0, REASONS - 1);
	culprit->has_other_files = move(transfer, culprit->has_other_files, 0, 1);
	MOVE(transfer, &culprit->ns, &culprit->thread_count, &blame->thread, &blame->stack,
	     &blame->name, &blame->file, &blame->victim, &blame->cpu);
	chain->length = move_count(transfer, chain->length, 0, CHAIN_MAX);
	for (struct link *link = chain->links; link < chain->links + chain->length; link++)
		MOVE(transfer, &link->thread, &link->name, &link->stack);
}

static void move_answer(struct transfer *transfer, struct answer *answer)
{
	struct findings *const findings = &answer->findings;

	MOVE(transfer, &answer->span.start, &answer->span.end, &findings->ns);
	for (enum note note = 0; note < NOTES; note++)
		MOVE(transfer, &answer->notes[note].count, &answer->notes[note].ns);
	findings->count = move_count(transfer, findings->count, 0, CAUSES);
	for (size_t i = 0; i < findings->count; i++) {
		struct finding *const finding = &findings->causes[i];

		finding->cause = (enum cause)move(transfer, finding->cause, 0, CAUSES - 1);
		MOVE(transfer, &finding->ns, &finding->count, &finding->worst.start,
		     &finding->worst.end, &finding->worst.ns);
		finding->culprit_count =
			move_count(transfer, finding->culprit_count, 1, CULPRITS_MAX);
		for (size_t j = 0; j < finding->culprit_count; j++)
			move_culprit(transfer, &finding->culprits[j]);
	}
}

void kept_answer_write(struct store *store, int64_t gpu, struct answer *answer)
{
	struct transfer transfer = { store, .gpu = gpu };

	(void)move(&transfer, ANALYSIS_VERSION, 0, INT64_MAX);
	move_answer(&transfer, answer);
}

bool kept_answer_read(struct store *store, int64_t gpu, struct answer *answer)
{
	struct transfer transfer = {
		store,
		.rows = store_select(
			store, "SELECT value FROM gpu_answer WHERE gpu_id = ? ORDER BY position",
			CELLS(INTEGER(gpu))),
	};
	const bool is_current = store_next(store, transfer.rows) &&
				sqlite3_column_int64(transfer.rows, 0) == ANALYSIS_VERSION;

	if (is_current)
		move_answer(&transfer, answer);
	/* An unfinished query would hold its table. The steps have given the results. */
	(void)sqlite3_reset(transfer.rows);
	return is_current;
}
