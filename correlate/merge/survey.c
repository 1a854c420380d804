#include "correlate/merge/survey.h"

#include <errno.h>
#include <stdlib.h>

/* clang-format off */
/* Those that are added and compared are held to times. */
static const char properties_sql[] =
	"SELECT key, iif(key GLOB '*_ns', max(min(CAST(value AS INTEGER), (1 << 62) - 1), 0), value)"
	" FROM property WHERE key NOT NULL";

/* A copy has the same, and so has an import of the same file. */
static const char fingerprint_sql[] =
	"SELECT (SELECT group_concat(quote(value)) FROM property WHERE key IN"
	"  ('start_wall_ns', 'duration_ns', 'events', 'host', 'pid_namespace'))"
	" || printf(' %d %d %d', count(*), total(pid), total(rank + 1)) FROM process";

static const char twin_sql[] = "SELECT input FROM input_fact WHERE fingerprint = ?";
/* clang-format on */

static void copy_properties(struct source *source)
{
	sqlite3_stmt *const rows = store_select(&source->store, properties_sql, NULL, 0);

	while (source_next(source, rows)) {
		const enum role role =
			sqlite3_column_type(rows, 1) == SQLITE_INTEGER ? ROLE_NUMBER : ROLE_TEXT;

		store_run(source->output, "REPLACE INTO input_property VALUES (?, ?, ?)",
			  CELLS(INTEGER(source->input), source_cell(source, rows, 0, ROLE_TEXT),
				source_cell(source, rows, 1, role)));
	}
}

static void list_gpus(struct source *source)
{
	sqlite3_stmt *const rows =
		store_select(&source->store, "SELECT id, uuid FROM gpu", NULL, 0);

	while (source_next(source, rows))
		store_run(source->output, "REPLACE INTO input_gpu VALUES (?, ?, ?, NULL)",
			  CELLS(INTEGER(source->input), source_cell(source, rows, 0, ROLE_NUMBER),
				source_cell(source, rows, 1, ROLE_TEXT)));
}

static bool has_property(struct source *source, const char *key)
{
	return store_query(source->output,
			   "SELECT value > 0 FROM input_property WHERE key = ? AND input = ?",
			   CELLS(TEXT(key), INTEGER(source->input)));
}

static void refuse(struct source *source, struct merge_failure *failure, enum merge_fault fault)
{
	if (source->store.error || source->output->error)
		return;
	failure->fault = fault;
	store_fail(&source->store, -EINVAL);
}

static void note_facts(struct source *source, const struct merge_file *file,
		       const char *fingerprint)
{
	const int64_t rank =
		store_query(&source->store, "SELECT ifnull(min(rank), ?) FROM process WHERE traced",
			    CELLS(INTEGER(file->rank)));
	const int64_t samples = store_query(&source->store, "SELECT count(*) FROM sample", NULL, 0);

	store_run(source->output, "INSERT INTO input_fact VALUES (?, ?, ?, ?, NULL)",
		  CELLS(INTEGER(source->input), rank < 0 ? NO_VALUE : INTEGER(rank),
			INTEGER(samples), TEXT(fingerprint)));
	store_run(source->output, "INSERT INTO input (id, path) VALUES (?, ?)",
		  CELLS(INTEGER(source->input), TEXT(file->path)));
}

void survey_input(struct source *source, const struct merge_file *files,
		  struct merge_failure *failure)
{
	char *const fingerprint = store_query_text(&source->store, fingerprint_sql, NULL, 0);
	const int64_t twin = store_query(source->output, twin_sql, CELLS(TEXT(fingerprint)));

	copy_properties(source);
	list_gpus(source);
	note_facts(source, &files[source->input - 1], fingerprint);
	free(fingerprint);
	if (has_property(source, "inputs")) {
		refuse(source, failure, MERGE_FAULT_MERGED);
	} else if (!has_property(source, "start_wall_ns")) {
		refuse(source, failure, MERGE_FAULT_NO_WALL_CLOCK);
	} else if (twin) {
		failure->other = &files[twin - 1];
		refuse(source, failure, MERGE_FAULT_REPEATED);
	}
}
