#include "correlate/why/gaps.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/columns.h"
#include "correlate/hash.h"

/* Queued work starts within this, so there is no need to look for an event that it waited for. */
#define USUAL_QUEUE_DELAY_NS (20 * MICROSECOND)

enum event_kind {
	EVENT_WORK,
	EVENT_LOSS,
	EVENT_SPIN,
};

enum mark_field {
	MARK_START,
	MARK_DURATION,
	MARK_THREAD,
	MARK_CALL_START,
	MARK_CALL_DURATION,
	MARK_KIND,
	MARK_LATE_THREAD,
	MARK_LATE_START,
	MARK_LATE_DURATION,
};

#define OP_COLUMNS (GPU_OP_DESTINATION_MEMORY + 1)

struct sweep {
	struct store *store;
	int64_t gpu;
	struct window window;
	void (*visit)(void *context, const struct gap *gap);
	void *context;
	bool has_stream_waits;
	bool all_in_doubt;
	struct key_map last_launch; /* its start, by process and stream */
	struct table_reader ops;
	struct table_reader calls;
	sqlite3_stmt *spins; /* at the first that is not behind `ops`, or NULL after the last */

	struct gap_survey survey;
	bool has_begun;
	int64_t swept_until;
	bool downloaded_last;
	int64_t lost_until;
	int64_t spins_until;
	struct gap spin;
};

/* clang-format off */
#define SQL_LAUNCH(call) call ".thread_id, " call ".start_ns, " call ".duration_ns"

static const char spins_sql[] =
	"SELECT start_ns, tie FROM why_spin WHERE gpu_id = ? ORDER BY start_ns, tie";

/* Losses, and each collective's kernel as a spin and then work. */
static const char marks_sql[] =
	"SELECT start_ns, end_ns - start_ns, NULL, NULL, NULL, 1, NULL, NULL, NULL FROM why_loss"
	" WHERE gpu_id = ?1 AND end_ns > start_ns "
	"UNION ALL SELECT x.start_ns, late_start_ns - x.start_ns, " SQL_LAUNCH("c") ", 2, "
	   SQL_LAUNCH("l")
	" FROM why_spin x LEFT JOIN cuda_call c ON c.id = call_id"
	" LEFT JOIN cuda_call l ON l.id = late_call_id WHERE gpu_id = ?1 "
	"UNION ALL SELECT late_start_ns, end_ns - late_start_ns, NULL, NULL, NULL, 0, NULL, NULL, NULL"
	" FROM why_spin WHERE gpu_id = ?1 "
	"ORDER BY 1";

static const char last_launcher_sql[] =
	"SELECT thread_id FROM gpu_op x JOIN cuda_call c ON c.id = call_id"
	" WHERE gpu_id = ?1 AND x.start_ns <= ?2 ORDER BY x.start_ns DESC LIMIT 1";

/* A job that exits by itself has no more work. One that is killed may have been hanging. */
static const char open_until_sql[] =
	"SELECT p.end_ns FROM thread t JOIN process p ON p.id = t.process_id"
	" WHERE t.id = ? AND (p.unfinished & 1 OR p.exit_status > 128)";

static const char stream_wait_sql[] =
	"SELECT 1 FROM why_stream_wait"
	" WHERE process_id = ? AND stream = ? AND start_ns > ? AND start_ns <= ?";
/* clang-format on */

static struct launch read_launch(sqlite3_stmt *row, int first_field)
{
	const int64_t start = store_column_time(row, first_field + 1);

	return (struct launch){ sqlite3_column_int64(row, first_field), start,
				start + store_column_duration(row, first_field + 2) };
}

static int64_t last_launcher(struct sweep *sweep, int64_t time)
{
	return store_query(sweep->store, last_launcher_sql,
			   CELLS(INTEGER(sweep->gpu), INTEGER(time)));
}

static void emit(struct sweep *sweep, struct gap gap, int64_t end)
{
	if (end <= sweep->swept_until)
		return;
	gap.start = sweep->swept_until;
	gap.end = sweep->swept_until = end;
	gap.follows_download = sweep->downloaded_last;
	if (gap.end <= sweep->window.start || gap.start >= sweep->window.end)
		return;
	if (gap.kind == GAP_OPEN || gap.kind == GAP_LOST)
		gap.launch.thread = last_launcher(sweep, gap.start);
	if (sweep->all_in_doubt)
		gap = (struct gap){ .kind = GAP_LOST, .start = gap.start, .end = gap.end };
	sweep->visit(sweep->context, &gap);
}

/* What is neither lost nor spent spinning is a gap like `last`. */
static void sweep_until(struct sweep *sweep, int64_t time, const struct gap *last)
{
	if (!sweep->has_begun)
		sweep->swept_until = time;
	sweep->has_begun = true;
	sweep->survey.span.start = MIN(sweep->survey.span.start, time);
	if (time <= sweep->swept_until)
		return;
	if (sweep->lost_until > sweep->swept_until)
		emit(sweep, (struct gap){ .kind = GAP_LOST }, MIN(time, sweep->lost_until));
	if (sweep->spins_until > sweep->swept_until)
		emit(sweep, sweep->spin, MIN(time, sweep->spins_until));
	emit(sweep, *last, time);
}

static bool follows_stream_wait(struct sweep *sweep, const struct cell *op,
				const struct launch *launch, int64_t start)
{
	const int64_t process = op[GPU_OP_PROCESS].integer;
	const int64_t stream = op[GPU_OP_STREAM].integer;
	const uint64_t key = hash_number((uint64_t)process) ^ (uint64_t)stream;
	int64_t *const last = key_map_get(&sweep->last_launch, key)
				      ?: key_map_put_new(&sweep->last_launch, key, sizeof(*last));

	if (!last) {
		store_fail(sweep->store, -ENOMEM);
		return false;
	}

	const int64_t previous = *last;

	*last = MAX(previous, launch->start);
	return start - MAX(sweep->swept_until, launch->end) > USUAL_QUEUE_DELAY_NS &&
	       store_query(sweep->store, stream_wait_sql,
			   CELLS(INTEGER(process), INTEGER(stream), INTEGER(previous),
				 INTEGER(launch->start)));
}

static struct launch launch_of(struct sweep *sweep, const struct cell *op)
{
	struct cell call[CUDA_CALL_DURATION + 1];

	if (op[GPU_OP_CALL].type == CELL_NULL ||
	    !table_reader_find(&sweep->calls, op[GPU_OP_CALL].integer, call, ARRAY_SIZE(call)))
		return (struct launch){ 0 };

	const int64_t start = store_cell_time(call[CUDA_CALL_START]);

	return (struct launch){ call[CUDA_CALL_THREAD].integer, start,
				start + store_cell_duration(call[CUDA_CALL_DURATION]) };
}

static void take_op(struct sweep *sweep, const struct cell *op, int64_t start)
{
	const int64_t end = start + store_cell_duration(op[GPU_OP_DURATION]);
	const int64_t source = op[GPU_OP_SOURCE_MEMORY].integer;
	const int64_t destination = op[GPU_OP_DESTINATION_MEMORY].integer;
	struct gap gap = {
		.launch = launch_of(sweep, op),
		.ends_in_pageable_copy =
			source == GPU_MEMORY_PAGEABLE || destination == GPU_MEMORY_PAGEABLE,
	};

	gap.follows_stream_wait =
		sweep->has_stream_waits && follows_stream_wait(sweep, op, &gap.launch, start);
	sweep_until(sweep, start, &gap);
	if (end >= sweep->swept_until) {
		sweep->swept_until = end;
		sweep->downloaded_last =
			destination == GPU_MEMORY_PAGEABLE || destination == GPU_MEMORY_PINNED;
	}
	if (gap.ends_in_pageable_copy && start < sweep->window.end) {
		sweep->survey.pageable_copies++;
		sweep->survey.pageable_call_ns =
			MIN(sweep->survey.pageable_call_ns + gap.launch.end - gap.launch.start,
			    STORE_TIME_MAX);
	}
}

static void take_mark(struct sweep *sweep, sqlite3_stmt *mark, int64_t start)
{
	const int64_t end = start + store_column_duration(mark, MARK_DURATION);
	const enum event_kind kind = (enum event_kind)sqlite3_column_int(mark, MARK_KIND);
	const struct gap before = { .kind = kind == EVENT_LOSS ? GAP_OPEN : GAP_BEFORE_LAUNCH,
				    .launch = read_launch(mark, MARK_THREAD) };

	sweep_until(sweep, start, &before);
	if (kind == EVENT_WORK) {
		sweep->swept_until = MAX(sweep->swept_until, end);
	} else if (kind == EVENT_LOSS) {
		sweep->lost_until = MAX(sweep->lost_until, end);
	} else if (end > sweep->spins_until) {
		sweep->spins_until = end;
		sweep->spin = (struct gap){ .kind = GAP_COLLECTIVE,
					    .launch = read_launch(mark, MARK_LATE_THREAD),
					    .waiter = before.launch.thread };
	}
}

static void next_spin(struct sweep *sweep)
{
	if (!store_next(sweep->store, sweep->spins))
		sweep->spins = NULL;
}

/* Such a kernel comes as marks instead. */
static bool spins(struct sweep *sweep, const struct cell *op)
{
	for (; sweep->spins; next_spin(sweep)) {
		const int64_t start = sqlite3_column_int64(sweep->spins, 0);
		const int64_t tie = sqlite3_column_int64(sweep->spins, 1);

		if (start != op[GPU_OP_START].integer) {
			if (start > op[GPU_OP_START].integer)
				break;
		} else if (tie >= op[GPU_OP_TIE].integer) {
			return tie == op[GPU_OP_TIE].integer;
		}
	}
	return false;
}

/* Returns its start, or INT64_MAX after the last. */
static int64_t next_op(struct sweep *sweep, struct cell op[OP_COLUMNS])
{
	while (table_reader_next(&sweep->ops, op, OP_COLUMNS) &&
	       op[GPU_OP_GPU].integer == sweep->gpu) {
		if (!spins(sweep, op))
			return store_cell_time(op[GPU_OP_START]);
	}
	return INT64_MAX;
}

/* Returns as next_op() does, at the first operation that starts in the window or later. */
static int64_t skip_to_window(struct sweep *sweep, struct cell op[OP_COLUMNS])
{
	int64_t start;

	sweep->spins = store_select(sweep->store, spins_sql, CELLS(INTEGER(sweep->gpu)));
	next_spin(sweep);
	table_reader_seek(&sweep->ops, (const int64_t[]){ sweep->gpu, INT64_MIN }, FORWARDS);
	while ((start = next_op(sweep, op)) < sweep->window.start) {
		const int64_t end = start + store_cell_duration(op[GPU_OP_DURATION]);

		sweep->survey.span.start = MIN(sweep->survey.span.start, start);
		sweep->swept_until = sweep->has_begun ? MAX(sweep->swept_until, end) : end;
		sweep->has_begun = true;
	}
	return start;
}

static int64_t next_mark(struct store *store, sqlite3_stmt *marks)
{
	return store_next(store, marks) ? store_column_time(marks, MARK_START) : INT64_MAX;
}

static void merge(struct sweep *sweep)
{
	struct store *const store = sweep->store;
	sqlite3_stmt *const marks = store_select(store, marks_sql, CELLS(INTEGER(sweep->gpu)));
	struct cell op[OP_COLUMNS];
	int64_t op_start = skip_to_window(sweep, op);
	int64_t mark_start = next_mark(store, marks);

	while (MIN(op_start, mark_start) < INT64_MAX && !store->error &&
	       !(sweep->has_begun && sweep->swept_until >= sweep->window.end)) {
		if (op_start <= mark_start) {
			take_op(sweep, op, op_start);
			op_start = next_op(sweep, op);
		} else {
			take_mark(sweep, marks, mark_start);
			mark_start = next_mark(store, marks);
		}
	}
	/* Unfinished queries would hold their tables. The steps have given the results. */
	(void)sqlite3_reset(sweep->spins);
	(void)sqlite3_reset(marks);
}

static void finish(struct sweep *sweep, bool is_imported)
{
	int64_t end = sweep->lost_until;

	if (!is_imported && sweep->swept_until < sweep->window.end) {
		const int64_t thread = last_launcher(sweep, sweep->swept_until);
		const int64_t alive_until =
			store_query(sweep->store, open_until_sql, CELLS(INTEGER(thread)));

		end = alive_until > 0 ? MAX(end, MIN(alive_until, STORE_TIME_MAX)) : end;
	}
	if (sweep->has_begun && end > sweep->swept_until)
		sweep_until(sweep, end, &(struct gap){ .kind = GAP_OPEN });
}

struct gap_survey gaps_sweep(struct evidence *evidence, int64_t gpu, struct window window,
			     void (*visit)(void *context, const struct gap *gap), void *context)
{
	struct store *const store = evidence->store;
	struct sweep sweep = {
		store,
		gpu,
		window,
		visit,
		context,
		.ops = table_reader_open(store, TABLE_GPU_OP),
		.calls = table_reader_open(store, TABLE_CUDA_CALL),
		.has_stream_waits = store_query(store, "SELECT 1 FROM why_stream_wait", NULL, 0),
		.all_in_doubt = store_query(
			store, "SELECT 1 FROM why_loss WHERE gpu_id = ? AND start_ns IS NULL",
			CELLS(INTEGER(gpu))),
		.survey.span.start = INT64_MAX,
		.lost_until = INT64_MIN,
		.spins_until = INT64_MIN,
	};

	merge(&sweep);
	finish(&sweep, evidence->history.is_imported);
	key_map_clear(&sweep.last_launch, free);
	table_reader_close(&sweep.ops);
	table_reader_close(&sweep.calls);

	struct window *const span = &sweep.survey.span;

	span->start = MIN(MAX(span->start, window.start), window.end);
	span->end = sweep.has_begun ? MAX(MIN(sweep.swept_until, window.end), span->start)
				    : span->start;
	return sweep.survey;
}
