#include "correlate/nvtx_ranges.h"

#include "correlate/btree_writer.h"
#include "correlate/client_threads.h"

static const char start_end_sql[] =
	"SELECT s.client, s.own_tid, s.time_ns, max(coalesce(e.time_ns, c.end_ns), s.time_ns),"
	"  s.name_id, s.domain_id, NULL, e.time_ns IS NULL, e.own_tid"
	" FROM client_range_start s JOIN client c ON c.id = s.client"
	" LEFT JOIN client_range_end e ON e.client = s.client AND e.range = s.range";

/* A range that was never popped ends with its thread at the latest. */
static const char end_open_sql[] =
	"UPDATE nvtx_range SET duration_ns = max(t.end_ns - nvtx_range.start_ns, 0) FROM thread t"
	" WHERE nvtx_range.rowid >= ? AND nvtx_range.unfinished & 1 AND depth IS NOT NULL"
	"  AND t.id = thread_id AND t.end_ns < nvtx_range.start_ns + duration_ns";

static void add_start_end_ranges(struct store *store, struct row_sorter *ranges)
{
	sqlite3_stmt *const rows = store_select(store, start_end_sql, NULL, 0);

	while (store_next(store, rows)) {
		struct cell cells[RANGE_COLUMNS];

		store_integers(rows, cells, RANGE_COLUMNS);
		row_sorter_add(ranges, cells, RANGE_COLUMNS);
	}
}

static struct cell thread_at(struct client_threads *threads, const struct cell *range,
			     enum range_column tid, enum range_column time)
{
	const int64_t id = range[tid].type == CELL_NULL
				   ? 0
				   : client_threads_find(threads, range[RANGE_CLIENT].integer,
							 range[tid].integer, range[time].integer);

	return NONZERO(id);
}

/* Returns the rowid of a range that is open at the end, and otherwise INT64_MAX. */
static int64_t write_range(struct btree_writer *table, struct client_threads *threads,
			   const struct cell *range, int64_t recording_end)
{
	const int64_t start = range[RANGE_START].integer;
	const int64_t end = range[RANGE_END].integer;
	const int64_t unfinished = range[RANGE_UNFINISHED].integer |
				   (end > recording_end ? OPEN_AT_END : 0) |
				   (start < 0 ? OPEN_AT_START : 0);

	if (end < 0 || start > recording_end)
		return INT64_MAX;

	const int64_t rowid = btree_writer_add_numbered(
		table,
		CELLS(thread_at(threads, range, RANGE_OWN_TID, RANGE_START), INTEGER(MAX(start, 0)),
		      INTEGER(MIN(end, recording_end) - MAX(start, 0)), range[RANGE_NAME],
		      range[RANGE_DOMAIN], range[RANGE_DEPTH], INTEGER(unfinished),
		      thread_at(threads, range, RANGE_END_OWN_TID, RANGE_END)));

	return unfinished & OPEN_AT_END ? rowid : INT64_MAX;
}

void nvtx_ranges_write(struct store *store, struct row_sorter *ranges, int64_t end)
{
	add_start_end_ranges(store, ranges);

	struct client_threads threads = { .store = store };
	const struct sorted_row *row = row_sorter_next(ranges);
	struct btree_writer *const table = row ? btree_writer_open(store, "nvtx_range") : NULL;
	int64_t first_open = INT64_MAX;

	for (; table && row; row = row_sorter_next(ranges)) {
		struct cell range[RANGE_COLUMNS];

		(void)packed_row_read(row->packed, range, RANGE_COLUMNS);

		const int64_t open = write_range(table, &threads, range, end);

		first_open = MIN(first_open, open);
	}
	btree_writer_close(table);
	row_sorter_free(ranges);
	store_run(store, end_open_sql, CELLS(INTEGER(first_open)));
}
