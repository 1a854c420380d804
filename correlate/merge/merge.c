#include "correlate/merge/merge.h"

#include <errno.h>

#include "correlate/merge/clock_error.h"
#include "correlate/merge/event_rows.h"
#include "correlate/merge/identities.h"
#include "correlate/merge/shared_rows.h"
#include "correlate/merge/survey.h"
#include "correlate/timeline_file.h"

struct merge {
	struct store store;
	struct ids *ids;
	struct statements *statements;
	const struct merge_file *files;
	size_t count;
	size_t copied;
	const struct convert_progress *progress;
	struct merge_failure *failure;
};

static const unsigned char staging_sql[] = {
#include "merge_staging.sql.inc"
	0
};

static const unsigned char layout_sql[] = {
#include "merge_layout.sql.inc"
	0
};

static const unsigned char finish_sql[] = {
#include "merge_finish.sql.inc"
	0
};

/* clang-format off */
static const char next_sql[] =
	"SELECT id, start_ns, end_ns FROM input ORDER BY start_ns, end_ns DESC, id";

/* Ties are small, so only a GPU that has operations already needs a base for them. */
static const char tie_base_sql[] =
	"SELECT ?1 << 32 FROM input_gpu g"
	" WHERE input = ?1 AND EXISTS (SELECT 1 FROM gpu_op WHERE gpu_id = g.gpu_id)";
/* clang-format on */

static int is_cancelled(void *context)
{
	const struct merge *const merge = context;
	const enum convert_stage stage =
		merge->copied < merge->count ? CONVERT_READING : CONVERT_LINKING;

	return !merge->progress->report(merge->progress->context, stage,
					(double)merge->copied / (double)merge->count);
}

static void open_input(struct merge *merge, struct source *source, int64_t input)
{
	*source = (struct source){ .output = &merge->store, .ids = merge->ids, .input = input };
	source_open(source, merge->files[input - 1].fd);
}

static void close_input(struct merge *merge, struct source *source)
{
	if (source->store.error && !merge->store.error) {
		merge->failure->fault = merge->failure->fault ?: MERGE_FAULT_UNREADABLE;
		merge->failure->file = &merge->files[source->input - 1];
		store_fail(&merge->store, source->store.error);
	}
	source_close(source);
	store_poll(&merge->store);
}

static void survey_all(struct merge *merge)
{
	struct source source;

	for (size_t i = 0; i < merge->count && !merge->store.error; i++) {
		open_input(merge, &source, (int64_t)i + 1);
		survey_input(&source, merge->files, merge->failure);
		close_input(merge, &source);
	}
}

static void copy_input(struct merge *merge, struct source *source)
{
	struct store *const store = &merge->store;

	source->call_base = store_query(store, "SELECT max(id) FROM cuda_call", NULL, 0);
	source->tie_base = store_query(store, tie_base_sql, CELLS(INTEGER(source->input)));
	shared_rows_map_strings(source);
	identities_map(source, merge->files[source->input - 1].rank);
	for (size_t i = 0; merge_tables[i].name; i++) {
		if (merge_tables[i].treatment == TREAT_SHARED)
			shared_rows_map(source, &merge_tables[i], &merge->statements[i]);
		else if (merge_tables[i].treatment == TREAT_EVENTS)
			event_rows_copy(source, &merge_tables[i], &merge->statements[i]);
	}
}

static void copy_all(struct merge *merge)
{
	sqlite3_stmt *const inputs = store_select(&merge->store, next_sql, NULL, 0);
	struct source source;

	for (; store_next(&merge->store, inputs); merge->copied++) {
		open_input(merge, &source, sqlite3_column_int64(inputs, 0));
		source.start = store_column_duration(inputs, 1);
		source.end = store_column_duration(inputs, 2);
		copy_input(merge, &source);
		close_input(merge, &source);
	}
}

int merge_timelines(const struct merge_file *files, size_t count, sqlite3 *db,
		    const struct convert_progress *progress, struct merge_failure *failure)
{
	struct merge merge = {
		.store.db = db, .files = files, count, .progress = progress, failure
	};
	struct store *const store = &merge.store;

	*failure = (struct merge_failure){ .fault = MERGE_FAULT_OUTPUT };
	merge.ids = ids_new(store);
	merge.statements = statements_new();
	if (!merge.ids || !merge.statements)
		store_fail(store, -ENOMEM);
	timeline_file_watch(store, is_cancelled, &merge);
	timeline_file_begin(store);
	store_script(store, (const char *)staging_sql);
	survey_all(&merge);
	store_script(store, (const char *)layout_sql);
	copy_all(&merge);
	clock_error_measure(store);
	store_script(store, (const char *)finish_sql);
	timeline_file_finish(store, merge.ids);
	timeline_file_watch(store, NULL, NULL);
	store_release(store);
	statements_free(merge.statements);
	ids_free(merge.ids);
	return store->error;
}
