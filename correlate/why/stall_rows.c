#include "correlate/why/stall_rows.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/why/kept_answer.h"

/* Shorter gaps come by the million, so they share their rows. */
#define OWN_ROWS_NS    MILLISECOND
#define SHARED_ROWS_NS (100 * MILLISECOND)

struct rows {
	struct tally tally;
	struct window extent;
};

struct writer {
	struct store *store;
	struct ids *ids;
	int64_t gpu;
	struct rows own;
	struct rows shared;
	struct tally whole;
};

static void write_row(struct writer *writer, struct window extent, const struct tally_entry *entry)
{
	const struct blame *const blame = &entry->blame;
	const int64_t cause = ids_string(writer->ids, cause_name(blame->cause));
	const int64_t root = ids_string(writer->ids, cause_name(reason_cause(blame->reason)));
	const int64_t waiter = entry->chain.length ? entry->chain.links[0].thread : 0;

	store_run(
		writer->store, "INSERT INTO gpu_stall VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		CELLS(INTEGER(writer->gpu), INTEGER(extent.start),
		      INTEGER(extent.end - extent.start), INTEGER(entry->ns), INTEGER(entry->count),
		      INTEGER(cause), INTEGER(root), NONZERO(blame->thread), NONZERO(blame->name),
		      NONZERO(blame->file), NONZERO(blame->stack), NONZERO(waiter)));
}

static void flush(struct writer *writer, struct rows *rows)
{
	for (const struct tally_entry *entry = rows->tally.entries; entry; entry = entry->next)
		write_row(writer, rows->extent, entry);
	tally_merge(&writer->whole, writer->store, &rows->tally);
	tally_clear(&rows->tally);
}

static struct tally *tally_for(void *context, struct window gap)
{
	struct writer *const writer = context;
	struct rows *const rows =
		gap.end - gap.start < OWN_ROWS_NS ? &writer->shared : &writer->own;
	const struct window both = { MIN(gap.start, rows->extent.start),
				     MAX(gap.end, rows->extent.end) };

	if (rows == &writer->own || both.end - both.start > SHARED_ROWS_NS)
		flush(writer, rows);
	rows->extent = rows->tally.entries ? both : gap;
	return &rows->tally;
}

static void write_gpu(struct writer *writer, struct evidence *evidence)
{
	struct answer *const answer = calloc(1, sizeof(*answer));

	if (!answer) {
		store_fail(writer->store, -ENOMEM);
		return;
	}

	const struct idle_survey survey =
		idle_explain(evidence, writer->gpu, WHOLE_TIMELINE, tally_for, writer);

	flush(writer, &writer->own);
	flush(writer, &writer->shared);
	why_conclude(evidence, &survey, &writer->whole, answer);
	kept_answer_write(writer->store, writer->gpu, answer);
	free(answer);
}

void stall_rows_write(struct store *store, struct ids *ids)
{
	struct writer writer = { .store = store, .ids = ids };
	struct evidence evidence;

	if (!store_query(store, "SELECT 1 FROM gpu_op", NULL, 0))
		return;
	evidence_open(&evidence, store);

	sqlite3_stmt *const gpus = store_select(
		store, "SELECT id FROM gpu WHERE EXISTS (SELECT 1 FROM gpu_op WHERE gpu_id = id)",
		NULL, 0);

	while (store_next(store, gpus)) {
		writer.gpu = sqlite3_column_int64(gpus, 0);
		write_gpu(&writer, &evidence);
	}
	evidence_close(&evidence);
}
