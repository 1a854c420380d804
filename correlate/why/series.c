#include "correlate/why/series.h"

#include <errno.h>
#include <stdlib.h>

/* A jump reads few rows, and a walk through consecutive ones reads ever more at once. */
#define FIRST_BLOCK   8
#define LARGEST_BLOCK 4096

#define SQL_NULL "-0x100000000"

struct block_order {
	struct order order;
	enum series_kind kind;
	int64_t thread;
	int64_t until;
	struct series_block block;
};

/* clang-format off */
#define SERIES(columns, table, time, condition) { \
	"SELECT " time ", " columns " FROM " table " WHERE thread_id = ?1 AND " time " < ?2" \
	condition " ORDER BY " time " DESC", \
	"SELECT 1 FROM " table }

/* Each query gives the start, the duration and then the columns of struct span. */
static const struct {
	const char *rows;
	const char *exists;
} queries[SERIES_KINDS] = {
	[SERIES_STATE] = SERIES(
		"duration_ns, state, waker_id, wake_source, ifnull(behind_id, preempted_by_id),"
		" throttled_ns, ifnull(cpu, " SQL_NULL ")", "thread_state", "start_ns", ""),
	[SERIES_SYSCALL] = SERIES(
		"duration_ns, name_id, ifnull(ret, " SQL_NULL "), file_id, futex", "syscall",
		"start_ns", ""),
	/* A short one now and then ends the block, so that no search reads millions in vain. */
	[SERIES_LONG_SYSCALL] = SERIES(
		"duration_ns, name_id, 0, file_id", "syscall", "start_ns",
		" AND (duration_ns >= " AS_TEXT(LONG_SYSCALL_NS) " OR start_ns % 251 = 0)"),
	[SERIES_WAIT_STACK] = SERIES(
		"duration_ns, stack_id, function_id", "wait_stack", "start_ns", ""),
	[SERIES_SAMPLE] = SERIES("0, stack_id", "sample", "time_ns", ""),
	[SERIES_FAULT] = SERIES("0, file_id", "major_fault", "end_ns", ""),
	[SERIES_MEMORY_STALL] = SERIES("duration_ns, kind", "memory_stall", "start_ns", ""),
	[SERIES_AFFINITY] = SERIES("0, cpu_count", "thread_affinity", "time_ns", ""),
	[SERIES_RUNTIME_CALL] = SERIES(
		"duration_ns, name_id, stack_id", "cuda_call", "start_ns", " AND api = 0"),
	[SERIES_DRIVER_CALL] = SERIES(
		"duration_ns, name_id, stack_id", "cuda_call", "start_ns", " AND api = 1"),
	[SERIES_OVERHEAD] = SERIES("duration_ns, name_id", "why_overhead", "start_ns", ""),
	[SERIES_OPERATOR] = SERIES(
		"duration_ns, name_id, is_operator", "why_operator", "start_ns", ""),
};
/* clang-format on */

bool series_exists(struct store *store, enum series_kind kind)
{
	return store_query(store, queries[kind].exists, NULL, 0);
}

static void read_columns(sqlite3_stmt *row, struct span *span, int first, int end)
{
	for (int i = first; i < end; i++)
		span->columns[i] = sqlite3_column_int64(row, i + 2);
}

/* States are most of a trace, and fetching a column is most of reading one. */
static void read_state(sqlite3_stmt *row, struct span *span)
{
	read_columns(row, span, 0, 1);
	if (span->state.state == STATE_RUNNABLE)
		read_columns(row, span, 3, SPAN_COLUMNS);
	else if (span->state.state != STATE_RUNNING)
		read_columns(row, span, 1, 3);
}

static bool reserve(struct series_block *block, struct series_source *source, size_t capacity)
{
	if (capacity <= block->capacity)
		return true;

	struct span *const spans = reallocarray(block->spans, capacity, sizeof(*spans));

	if (!spans) {
		store_fail(source->store, -ENOMEM);
		return false;
	}
	source->bytes += (capacity - block->capacity) * sizeof(*spans);
	block->spans = spans;
	block->capacity = capacity;
	return true;
}

/* After a failure it has no more rows. */
static void fill(struct series_block *block, struct store *store, enum series_kind kind,
		 int64_t thread, size_t wanted)
{
	sqlite3_stmt *const rows = store_select(store, queries[kind].rows,
						CELLS(INTEGER(thread), INTEGER(block->until)));
	const int column_count = sqlite3_column_count(rows);

	block->count = block->cursor = 0;
	while (block->count < wanted && store_next(store, rows)) {
		struct span *const span = &block->spans[block->count++];

		span->start = store_column_time(rows, 0);
		span->end = span->start + store_column_duration(rows, 1);
		if (kind == SERIES_STATE)
			read_state(rows, span);
		else
			read_columns(rows, span, 0, column_count - 2);
	}
	block->after =
		wanted && block->count == wanted ? block->spans[wanted - 1].start : INT64_MIN;
	/* An unfinished query would hold its tables. The step has given the result. */
	(void)sqlite3_reset(rows);
}

static bool answers(const struct series_block *block, int64_t time)
{
	return time > block->after && time <= block->until;
}

static size_t rows_wanted(const struct series_block *last, int64_t time)
{
	const bool goes_on = last->count && time <= last->after &&
			     last->after - time <= last->until - last->after;

	return goes_on ? MIN(2 * last->count, LARGEST_BLOCK) : FIRST_BLOCK;
}

static void fill_order(struct order *order, struct store *store)
{
	struct block_order *const wanted = (struct block_order *)order;

	fill(&wanted->block, store, wanted->kind, wanted->thread, LARGEST_BLOCK);
}

static void collect(struct series *series, struct series_source *source)
{
	if (series->order)
		store_fail(source->store,
			   read_ahead_collect(source->read_ahead, &series->order->order));
}

/* Other connections lack the temporary tables. */
static void order_next(struct series *series, struct series_source *source, enum series_kind kind,
		       int64_t thread)
{
	if (!source->read_ahead || series->blocks[0].count < LARGEST_BLOCK ||
	    kind >= SERIES_OVERHEAD)
		return;
	collect(series, source);

	struct block_order *const order = series->order ?: calloc(1, sizeof(*order));

	if (!order || !reserve(&order->block, source, LARGEST_BLOCK)) {
		store_fail(source->store, -ENOMEM);
		free(series->order ? NULL : order);
		return;
	}
	order->order.fill = fill_order;
	order->kind = kind;
	order->thread = thread;
	order->until = order->block.until = series->blocks[0].after;
	series->order = order;
	read_ahead_place(source->read_ahead, &order->order);
}

static void swap(struct series_block *a, struct series_block *b)
{
	const struct series_block former = *a;

	*a = *b;
	*b = former;
}

static bool take_order(struct series *series, struct series_source *source, int64_t time)
{
	if (!series->order || time > series->order->until)
		return false;
	collect(series, source);
	if (!answers(&series->order->block, time))
		return false;
	swap(&series->blocks[0], &series->order->block);
	return true;
}

void series_load(struct series *series, struct series_source *source, enum series_kind kind,
		 int64_t thread, int64_t time)
{
	struct series_block *const block = &series->blocks[0];

	swap(block, &series->blocks[1]);
	if (answers(block, time))
		return;
	if (!take_order(series, source, time)) {
		const size_t wanted = rows_wanted(&series->blocks[1], time);

		block->until = time;
		fill(block, source->store, kind, thread,
		     reserve(block, source, wanted) ? wanted : 0);
	}
	order_next(series, source, kind, thread);
}

void series_release(struct series *series, struct series_source *source)
{
	collect(series, source);
	if (series->order)
		free(series->order->block.spans);
	free(series->order);
	for (size_t i = 0; i < ARRAY_SIZE(series->blocks); i++)
		free(series->blocks[i].spans);
}
