#include "correlate/merge/seams.h"

#include "correlate/histogram.h"

struct row {
	const struct merge_table *table;
	struct cell *cells;
};

/* clang-format off */
#define SQL_SYSCALL_BYTES(direction) " iif(" direction " IS NULL, NULL, iif(" direction ", max(ifnull(ret, 0), 0), 0)) "

/* Takes the thread, the name, the file, the seam, the end, and the bytes that were read and written. */
static const char calls_after_sql[] =
	"SELECT start_ns, duration_ns, failed IS TRUE, unfinished > 0," SQL_SYSCALL_BYTES("?6") ","
	   SQL_SYSCALL_BYTES("?7")
	" FROM syscall WHERE thread_id = ?1 AND name_id IS ?2 AND file_id IS ?3"
	"  AND start_ns >= ?4 AND start_ns + duration_ns <= ?5";

static const char one_call_sql[] =
	"INSERT INTO syscall_total VALUES (?1, ?2, ?4, ?5, 1, 1, ?6, ?7, ?5, ?5, ?5, 1.0 * ?5 * ?5,"
	"  json_array(json_array(?10, 1)), ?3, ?8, ?9)";

/*
 * The call that was cut at ?3 took ?5 and not ?4, which moves it from bucket ?6 to ?7. ?8 is whether
 * it failed, ?9 whether it is now whole, and ?10 its result.
 */
static const char lengthen_sql[] =
	"UPDATE syscall_total SET duration_ns = duration_ns + ?5 - ?4, total_ns = total_ns + ?5 - ?4,"
	"  min_ns = iif(count = 1, ?5, min_ns), max_ns = max(max_ns, ?5),"
	"  sum_squares = sum_squares + 1.0 * ?5 * ?5 - 1.0 * ?4 * ?4,"
	"  errors = errors + (?8 IS TRUE), unfinished = unfinished - ?9,"
	"  read_bytes = read_bytes + iif(?10 > 0 AND reads, ?10, 0),"
	"  written_bytes = written_bytes + iif(?10 > 0 AND writes, ?10, 0),"
	"  histogram = (SELECT json_group_array(json_array(floor, count)) FROM ("
	"    SELECT floor, sum(count) AS count FROM ("
	"      SELECT value ->> 0 AS floor, value ->> 1 AS count FROM json_each(histogram)"
	"      UNION ALL VALUES (?6, -1), (?7, 1))"
	"    GROUP BY floor HAVING sum(count) > 0))"
	" FROM (SELECT text GLOB '*read*' OR text GLOB 'recv*' AS reads,"
	"    text GLOB '*write*' OR text GLOB 'send*' AS writes FROM string WHERE id = ?2)"
	" WHERE thread_id = ?1 AND name_id = ?2 AND kept AND unfinished AND start_ns + duration_ns = ?3";
/* clang-format on */

static struct cell *cell_of(struct row row, const char *name)
{
	return &row.cells[merge_column_find(row.table, name)];
}

static struct cell bucket_of(int64_t ns)
{
	return INTEGER(histogram_floor(histogram_bucket((uint64_t)ns)));
}

/* Counts, each by itself, the thread's calls like `row` that lie between the two times. */
static void count_calls(struct store *output, struct row row, int64_t start, int64_t end,
			struct cell read_bytes, struct cell written_bytes)
{
	enum {
		START,
		DURATION,
		FAILED,
		UNFINISHED,
		READ,
		WRITTEN,
		FIELDS
	};
	const struct cell thread = *cell_of(row, "thread_id");
	const struct cell name = *cell_of(row, "name_id");
	const struct cell file = *cell_of(row, "file_id");
	sqlite3_stmt *const calls = store_select(
		output, calls_after_sql,
		CELLS(thread, name, file, INTEGER(start), INTEGER(end), read_bytes, written_bytes));
	struct cell call[FIELDS];

	while (store_next(output, calls)) {
		store_integers(calls, call, FIELDS);
		store_run(output, one_call_sql,
			  CELLS(thread, name, file, call[START], call[DURATION], call[FAILED],
				call[UNFINISHED], call[READ], call[WRITTEN],
				bucket_of(call[DURATION].integer)));
	}
}

/* Calls with rows are counted again from those. Nothing says when the others were made. */
static void split_count(struct source *source, struct row row, int64_t seam, int64_t end)
{
	if (cell_of(row, "kept")->integer) {
		count_calls(source->output, row, seam, end, *cell_of(row, "read_bytes"),
			    *cell_of(row, "written_bytes"));
		return;
	}
	store_run(
		source->output,
		"INSERT INTO diagnostic SELECT 1, 'merge-seam', NULL, ?, ?, ?, ?, ?",
		CELLS(INTEGER(seam), INTEGER(end), *cell_of(row, "count"),
		      TEXT("short syscalls were counted together across the end of an earlier file of the same host, so up to this many are missing"),
		      INTEGER(source->input)));
}

static void lengthen_count(struct store *output, struct row call, int64_t seam, int64_t former_ns)
{
	const int64_t ns = cell_of(call, "duration_ns")->integer;

	store_run(output, lengthen_sql,
		  CELLS(*cell_of(call, "thread_id"), *cell_of(call, "name_id"), INTEGER(seam),
			INTEGER(former_ns), INTEGER(ns), bucket_of(former_ns), bucket_of(ns),
			*cell_of(call, "failed"), INTEGER(!cell_of(call, "unfinished")->integer),
			*cell_of(call, "ret")));
}

/* If the earlier input has no first part, the row begins at the seam as it would at a start. */
static void join(struct store *output, struct row row, const struct statements *sql, int64_t seam,
		 int64_t end)
{
	enum {
		START,
		DURATION,
		UNFINISHED,
		FIELDS
	};
	struct cell first[FIELDS] = { INTEGER(seam), NO_VALUE, INTEGER(OPEN_AT_START) };
	sqlite3_stmt *const taken =
		store_select(output, sql->take_open,
			     CELLS(*cell_of(row, "thread_id"), *cell_of(row, row.table->likeness),
				   INTEGER(seam)));

	while (store_next(output, taken))
		store_integers(taken, first, FIELDS);
	*cell_of(row, "start_ns") = first[START];
	*cell_of(row, "duration_ns") = INTEGER(end - first[START].integer);
	if (merge_column_find(row.table, "unfinished") >= 0)
		*cell_of(row, "unfinished") =
			INTEGER((first[UNFINISHED].integer & OPEN_AT_START) |
				(cell_of(row, "unfinished")->integer & OPEN_AT_END));
	if (row.table->straddling == STRADDLING_CALL && first[DURATION].type != CELL_NULL)
		lengthen_count(output, row, seam, first[DURATION].integer);
}

bool seams_mend(struct source *source, const struct merge_table *table,
		const struct statements *sql, struct cell *cells, int64_t seam)
{
	if (table->straddling == STRADDLING_DROPPED)
		return false;

	const struct row row = { table, cells };
	const int64_t end =
		cell_of(row, "start_ns")->integer + cell_of(row, "duration_ns")->integer;

	if (table->straddling == STRADDLING_COUNT) {
		split_count(source, row, seam, end);
		return false;
	}
	join(source->output, row, sql, seam, end);
	return true;
}
