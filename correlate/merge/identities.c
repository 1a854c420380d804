#include "correlate/merge/identities.h"

/* Processes and threads begin with these, so that one function matches both. */
enum field {
	FIELD_ID,
	FIELD_OWNER, /* within which the number means something */
	FIELD_NUMBER,
	FIELD_START,
	FIELD_END,
	FIELD_TRACED,
	FIELD_UNFINISHED,
	FIELD_RANK,
	FIELDS = FIELD_RANK + 6,
};

struct task_kind {
	enum role role;
	const char *rows;
	enum role roles[FIELDS];
	const char *new_row;
	const char *update;
};

/* clang-format off */
#define COMMON_ROLES(owner) \
	ROLE_NUMBER, owner, ROLE_NUMBER, ROLE_TIME, ROLE_TIME, ROLE_NUMBER, ROLE_NUMBER, ROLE_NUMBER

/* A task that two inputs traced lasts from the first start to the last end, and ends as it did then. */
#define SQL_IS_LATER " (NOT traced OR ?6 AND ?5 > end_ns) "
#define SQL_LIFETIME \
	" start_ns = coalesce(min(start_ns, ?4), start_ns, ?4)," \
	" end_ns = coalesce(max(end_ns, ?5), end_ns, ?5), traced = max(traced, ?6 IS TRUE)," \
	" unfinished = coalesce(iif(?4 < start_ns, ?7, unfinished) & 2" \
	"   | iif(?5 > end_ns, ?7, unfinished) & 1, unfinished, ?7)," \
	" comm = iif(" SQL_IS_LATER ", ?9, comm) "

static const struct task_kind processes = {
	ROLE_PROCESS,
	"SELECT id, ?1, pid, start_ns, end_ns, traced, unfinished,"
	"  iif(traced AND NOT EXISTS (SELECT 1 FROM process WHERE traced AND rank NOT NULL), ?2, rank),"
	"  comm, ppid, exit_status, host, NULL FROM process",
	{ COMMON_ROLES(ROLE_NUMBER), ROLE_TEXT, ROLE_NUMBER, ROLE_NUMBER, ROLE_TEXT, ROLE_NUMBER },
	"INSERT INTO process DEFAULT VALUES",
	"UPDATE process SET pid = ?3," SQL_LIFETIME ", ppid = ifnull(ppid, ?10),"
	"  rank = iif(" SQL_IS_LATER ", ifnull(?8, rank), ifnull(rank, ?8)),"
	"  exit_status = ifnull(exit_status, ?11), host = ?12 WHERE id = ?1 AND ?13 IS NULL",
};

/* A thread that only its own process numbers is matched by that number, negated. */
static const struct task_kind threads = {
	ROLE_THREAD,
	"SELECT id, process_id, ifnull(tid, -own_tid), start_ns, end_ns, traced, unfinished, NULL,"
	"  comm, tid, own_tid, label, is_kernel FROM thread",
	{ COMMON_ROLES(ROLE_PROCESS), ROLE_TEXT, ROLE_NUMBER, ROLE_NUMBER, ROLE_TEXT, ROLE_NUMBER },
	"INSERT INTO thread DEFAULT VALUES",
	"UPDATE thread SET process_id = ?2," SQL_LIFETIME ", tid = ?10,"
	"  own_tid = ifnull(own_tid, ?11), label = ifnull(?12, label), is_kernel = ?13 IS TRUE"
	" WHERE id = ?1",
};

/*
 * One number means one task at a time. Two containers may share a host's name and a pid, and an
 * import does not say which container it is of, but their ranks differ.
 */
static const char match_sql[] =
	"SELECT id FROM sighting s WHERE is_thread = ?1 AND owner = ?2 AND number IS ?3"
	"  AND start_ns <= ?5 AND end_ns >= ?4 AND (rank <> ?7 AND ?8) IS NOT TRUE"
	"  AND NOT EXISTS (SELECT 1 FROM sighting WHERE is_thread = ?1 AND id = s.id AND input = ?6)"
	" ORDER BY traced DESC, abs(start_ns - ?4) LIMIT 1";

static const char gpus_sql[] =
	"SELECT id, host, uuid, name, bracket_error_ns, causality_error_ns, memory_bytes,"
	"  multiprocessors, compute_major, compute_minor FROM gpu";

static const char gpu_sql[] =
	"INSERT INTO gpu VALUES (?, ?, ?, ?, ?5, ?6, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET"
	"  bracket_error_ns = coalesce(max(bracket_error_ns, ?5), bracket_error_ns, ?5),"
	"  causality_error_ns = coalesce(max(causality_error_ns, ?6), causality_error_ns, ?6)";
/* clang-format on */

static struct cell or_else(struct cell cell, int64_t value)
{
	return cell.type == CELL_NULL ? INTEGER(value) : cell;
}

/* A task with no times, as one that only woke another, was there at some time in its recording. */
static void map_task(struct source *source, const struct task_kind *kind, struct cell *task,
		     bool is_import)
{
	struct store *const output = source->output;
	const struct cell start = or_else(task[FIELD_START], source->start);
	const struct cell end = or_else(task[FIELD_END], source->end);
	const int64_t known = store_query(
		output, match_sql,
		CELLS(INTEGER(kind->role == ROLE_THREAD), task[FIELD_OWNER], task[FIELD_NUMBER],
		      start, end, INTEGER(source->input), task[FIELD_RANK], INTEGER(is_import)));
	const int64_t id = known ?: store_insert(output, kind->new_row, NULL, 0);
	struct mapping *const mapping = source_map(source, kind->role, task[FIELD_ID].integer, id);

	if (mapping) {
		mapping->is_shared = known;
		mapping->has_ended = task[FIELD_UNFINISHED].type != CELL_NULL &&
				     !(task[FIELD_UNFINISHED].integer & OPEN_AT_END);
	}
	task[FIELD_ID] = INTEGER(id);
	store_run(output, kind->update, task, FIELDS);
	store_run(output, "INSERT INTO sighting VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
		  CELLS(INTEGER(kind->role == ROLE_THREAD), task[FIELD_OWNER], task[FIELD_NUMBER],
			INTEGER(id), INTEGER(source->input), start, end, task[FIELD_TRACED],
			task[FIELD_RANK]));
}

static void map_tasks(struct source *source, const struct task_kind *kind,
		      const struct cell *parameters, size_t count)
{
	const bool is_import =
		store_query(&source->store, "SELECT 1 FROM property WHERE key = 'source'", NULL, 0);
	sqlite3_stmt *const rows = store_select(&source->store, kind->rows, parameters, count);
	struct cell task[FIELDS];

	while (source_next(source, rows)) {
		for (int i = 0; i < FIELDS; i++)
			task[i] = source_cell(source, rows, i, kind->roles[i]);
		map_task(source, kind, task, is_import);
	}
}

/* A creator's row may follow that of the thread that it created. */
static void link_creators(struct source *source)
{
	sqlite3_stmt *const rows = store_select(
		&source->store, "SELECT creator_id, id FROM thread WHERE creator_id NOT NULL", NULL,
		0);

	while (source_next(source, rows))
		store_run(source->output,
			  "UPDATE thread SET creator_id = ifnull(creator_id, ?) WHERE id = ?",
			  CELLS(source_cell(source, rows, 0, ROLE_THREAD),
				source_cell(source, rows, 1, ROLE_THREAD)));
}

static void map_gpus(struct source *source)
{
	enum {
		FIRST_FIGURE = 4,
		GPU_FIELDS = 10
	};
	sqlite3_stmt *const rows = store_select(&source->store, gpus_sql, NULL, 0);
	struct cell gpu[GPU_FIELDS];

	while (source_next(source, rows)) {
		const int64_t own_id = sqlite3_column_int64(rows, 0);

		gpu[0] = INTEGER(
			store_query(source->output,
				    "SELECT gpu_id FROM input_gpu WHERE input = ? AND own_id = ?",
				    CELLS(INTEGER(source->input), INTEGER(own_id))));
		for (int i = 1; i < GPU_FIELDS; i++)
			gpu[i] = source_cell(source, rows, i,
					     i < FIRST_FIGURE ? ROLE_TEXT : ROLE_NUMBER);
		(void)source_map(source, ROLE_GPU, own_id, gpu[0].integer);
		store_run(source->output, gpu_sql, gpu, GPU_FIELDS);
	}
}

void identities_map(struct source *source, int64_t rank)
{
	const int64_t space =
		store_query(source->output, "SELECT space FROM input_fact WHERE input = ?",
			    CELLS(INTEGER(source->input)));

	map_tasks(source, &processes, CELLS(INTEGER(space), rank < 0 ? NO_VALUE : INTEGER(rank)));
	map_tasks(source, &threads, NULL, 0);
	link_creators(source);
	map_gpus(source);
}
