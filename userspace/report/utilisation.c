#include "userspace/report/utilisation.h"

#include <errno.h>

#include "correlate/cover.h"
#include "correlate/macros.h"
#include "userspace/report/common.h"

struct gpu {
	int64_t id;
	int64_t op_count;
	struct cover busy;
	struct cover not_idle;
	bool has_untimed_loss;
};

enum field {
	FIELD_GPU,
	FIELD_START,
	FIELD_END,
	FIELD_IS_LOSS
};

/* clang-format off */
static const char table_sql[] =
	"CREATE TEMP TABLE utilisation (gpu_id, count, start_ns, end_ns, busy_ns, unknown_ns)";

/* The totals answer unless only some threads are wanted, or work may be missing. */
static const char totals_sql[] =
	"INSERT INTO utilisation SELECT gpu_id, count, start_ns, end_ns, busy_ns, 0 FROM gpu_totals"
	" WHERE :all_threads AND NOT EXISTS (SELECT 1 FROM gpu_losses)";

/*
 * A loss with no start may have been anywhere. Operations are stored in this order, so only the
 * losses are sorted.
 */
static const char intervals_sql[] =
	"SELECT gpu_id, start_ns, end_ns, 0 FROM gpu_ops AS op WHERE" SQL_OP_IS_CHOSEN
	"UNION ALL "
	"SELECT gpu_id, start_ns, end_ns, 1 FROM gpu_losses"
	" WHERE (start_ns IS NULL OR end_ns > start_ns AND in_window(start_ns, end_ns))"
	"  AND (:all_threads OR process_id IS NULL OR process_id IN"
	"    (SELECT process_id FROM threads WHERE thread_id IN chosen_threads)) "
	"ORDER BY gpu_id, start_ns";
/* clang-format on */

static void gpu_add(struct gpu *gpu, sqlite3_stmt *interval, const struct filter *filter)
{
	const int64_t start = MAX(sqlite3_column_int64(interval, FIELD_START),
				  filter->has_from ? filter->from_ns : INT64_MIN);
	const int64_t end = MIN(sqlite3_column_int64(interval, FIELD_END),
				filter->has_to ? filter->to_ns : INT64_MAX);

	if (sqlite3_column_type(interval, FIELD_START) == SQLITE_NULL) {
		gpu->has_untimed_loss = true;
		return;
	}
	cover_add(&gpu->not_idle, start, end);
	if (sqlite3_column_int(interval, FIELD_IS_LOSS))
		return;
	cover_add(&gpu->busy, start, end);
	gpu->op_count++;
}

static int gpu_store(struct reader *reader, sqlite3_stmt *insert, const struct gpu *gpu)
{
	const struct cover *const span = &gpu->not_idle;
	const uint64_t not_idle_ns =
		gpu->has_untimed_loss ? (uint64_t)span->end - (uint64_t)span->start : span->ns;
	const int64_t row[] = {
		gpu->id,   gpu->op_count,         span->start,
		span->end, (int64_t)gpu->busy.ns, (int64_t)(not_idle_ns - gpu->busy.ns),
	};

	return gpu->op_count ? reader_insert(reader, insert, row, ARRAY_SIZE(row)) : 0;
}

static int sweep(struct reader *reader, sqlite3_stmt *intervals, sqlite3_stmt *insert)
{
	struct gpu gpu = { 0 };
	int result;

	while ((result = reader_step(reader, intervals)) > 0) {
		const int64_t id = sqlite3_column_int64(intervals, FIELD_GPU);

		if (id != gpu.id) {
			result = gpu_store(reader, insert, &gpu);
			if (result)
				return result;
			gpu = (struct gpu){ .id = id };
		}
		gpu_add(&gpu, intervals, reader_filter(reader));
	}
	return result ? result : gpu_store(reader, insert, &gpu);
}

static int fill_from_intervals(struct reader *reader)
{
	sqlite3_stmt *const intervals = reader_prepare(reader, "%s", intervals_sql);
	sqlite3_stmt *const insert =
		intervals ? reader_prepare(reader,
					   "INSERT INTO utilisation VALUES (?, ?, ?, ?, ?, ?)")
			  : NULL;
	const int err = insert ? sweep(reader, intervals, insert) : -EINVAL;

	sqlite3_finalize(intervals);
	sqlite3_finalize(insert);
	return err;
}

int utilisation_prepare(struct reader *reader, const struct table_options *options)
{
	int err = reader_run(reader, reader_prepare(reader, "%s", table_sql));

	(void)options;
	if (!err && reader_reads_summaries(reader)) {
		err = reader_run(reader, reader_prepare(reader, "%s", totals_sql));
		if (sqlite3_changes(reader_database(reader)))
			return err;
	}
	return err ? err : fill_from_intervals(reader);
}
