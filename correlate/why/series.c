#include "correlate/why/series.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/columns.h"

/* A jump reads few rows, and a walk through consecutive ones reads ever more at once. */
#define FIRST_BLOCK   8
#define LARGEST_BLOCK 4096

/* A short call now and then ends a block of long ones, so that no search reads millions in vain. */
#define SHORT_SYSCALLS_PER_KEPT 251

static int64_t or_span_null(struct cell cell)
{
	return cell.type == CELL_NULL ? SPAN_NULL : cell.integer;
}

static void set_times(struct span *span, struct cell start, struct cell duration)
{
	span->start = store_cell_time(start);
	span->end = span->start + store_cell_duration(duration);
}

static struct table_reader *table_of(struct series_source *source, enum large_table table)
{
	if (!source->tables[table].store)
		source->tables[table] = table_reader_open(source->store, table);
	return &source->tables[table];
}

static bool read_state(struct series_source *source, const struct cell *row, struct span *span)
{
	const struct cell behind = row[THREAD_STATE_BEHIND];

	(void)source;
	set_times(span, row[THREAD_STATE_START], row[THREAD_STATE_DURATION]);
	span->state.state = row[THREAD_STATE_STATE].integer;
	span->state.waker = row[THREAD_STATE_WAKER].integer;
	span->state.wake_source = row[THREAD_STATE_WAKE_SOURCE].integer;
	span->state.rival =
		behind.type == CELL_NULL ? row[THREAD_STATE_PREEMPTED_BY].integer : behind.integer;
	span->state.throttled_ns = row[THREAD_STATE_THROTTLED].integer;
	span->state.cpu = or_span_null(row[THREAD_STATE_CPU]);
	return true;
}

static bool read_syscall(struct series_source *source, const struct cell *row, struct span *span)
{
	(void)source;
	set_times(span, row[SYSCALL_START], row[SYSCALL_DURATION]);
	span->syscall.name = row[SYSCALL_NAME].integer;
	span->syscall.result = or_span_null(row[SYSCALL_RET]);
	span->syscall.file = row[SYSCALL_FILE].integer;
	span->syscall.futex = row[SYSCALL_FUTEX].integer;
	return true;
}

static bool read_long_syscall(struct series_source *source, const struct cell *row,
			      struct span *span)
{
	return (row[SYSCALL_DURATION].integer >= LONG_SYSCALL_NS ||
		row[SYSCALL_START].integer % SHORT_SYSCALLS_PER_KEPT == 0) &&
	       read_syscall(source, row, span);
}

static bool read_wait_stack(struct series_source *source, const struct cell *row, struct span *span)
{
	(void)source;
	set_times(span, row[WAIT_STACK_START], row[WAIT_STACK_DURATION]);
	span->stack.id = row[WAIT_STACK_STACK].integer;
	span->stack.function = row[WAIT_STACK_FUNCTION].integer;
	return true;
}

static bool read_call(struct series_source *source, const struct cell *entry, struct span *span)
{
	struct cell row[CUDA_CALL_COLUMNS];

	if (!table_reader_find(table_of(source, TABLE_CUDA_CALL), entry[CALL_INDEX_ID].integer, row,
			       ARRAY_SIZE(row)))
		return false;
	set_times(span, entry[CALL_INDEX_START], row[CUDA_CALL_DURATION]);
	span->call.name = row[CUDA_CALL_NAME].integer;
	span->call.stack = row[CUDA_CALL_STACK].integer;
	return true;
}

/* clang-format off */
#define EXISTS_IN(table) .exists = "SELECT 1 FROM " table
#define QUERY(columns, table, time) { EXISTS_IN(table), \
	.query = "SELECT " time ", " columns " FROM " table " WHERE thread_id = ?1 AND " time " < ?2" \
	" ORDER BY " time " DESC" }

/* A large table is read without a query, which would take longer than all of the analysis. */
static const struct origin {
	const char *exists;
	const char *query; /* of the start, the duration and then the columns of struct span */

	enum large_table table;
	size_t column_count;
	/* False leaves the row out. */
	bool (*read)(struct series_source *source, const struct cell *row, struct span *span);
} origins[SERIES_KINDS] = {
	[SERIES_STATE] = { EXISTS_IN("thread_state"),
		.table = TABLE_THREAD_STATE, THREAD_STATE_COLUMNS, read_state },
	[SERIES_SYSCALL] = { EXISTS_IN("syscall"),
		.table = TABLE_SYSCALL, SYSCALL_FUTEX + 1, read_syscall },
	[SERIES_LONG_SYSCALL] = { EXISTS_IN("syscall"),
		.table = TABLE_SYSCALL, SYSCALL_FUTEX + 1, read_long_syscall },
	[SERIES_WAIT_STACK] = { EXISTS_IN("wait_stack"),
		.table = TABLE_WAIT_STACK, WAIT_STACK_COLUMNS, read_wait_stack },
	[SERIES_RUNTIME_CALL] = { EXISTS_IN("cuda_call"),
		.table = TABLE_CUDA_CALL_BY_THREAD, CALL_INDEX_COLUMNS, read_call },
	[SERIES_DRIVER_CALL] = { EXISTS_IN("cuda_call"),
		.table = TABLE_CUDA_CALL_BY_THREAD, CALL_INDEX_COLUMNS, read_call },
	[SERIES_SAMPLE] = QUERY("0, stack_id", "sample", "time_ns"),
	[SERIES_FAULT] = QUERY("0, file_id", "major_fault", "end_ns"),
	[SERIES_MEMORY_STALL] = QUERY("duration_ns, kind", "memory_stall", "start_ns"),
	[SERIES_AFFINITY] = QUERY("0, cpu_count", "thread_affinity", "time_ns"),
	[SERIES_OVERHEAD] = QUERY("duration_ns, name_id", "why_overhead", "start_ns"),
	[SERIES_OPERATOR] = QUERY("duration_ns, name_id, is_operator", "why_operator", "start_ns"),
};
/* clang-format on */

bool series_exists(struct store *store, enum series_kind kind)
{
	return store_query(store, origins[kind].exists, NULL, 0);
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

static void fill_by_query(struct series_block *block, struct store *store, const char *query,
			  int64_t thread, size_t wanted)
{
	sqlite3_stmt *const rows =
		store_select(store, query, CELLS(INTEGER(thread), INTEGER(block->until)));

	while (block->count < wanted && store_next(store, rows)) {
		struct span *const span = &block->spans[block->count++];

		*span = (struct span){ .start = store_column_time(rows, 0) };
		span->end = span->start + store_column_duration(rows, 1);
		for (int i = 2; i < sqlite3_column_count(rows); i++)
			span->columns[i - 2] = sqlite3_column_int64(rows, i);
	}
	/* An unfinished query would hold its tables. The step has given the result. */
	(void)sqlite3_reset(rows);
}

/* A row that is out of order, as in a damaged timeline, could make a walk endless. */
static void fill_from_table(struct series_block *block, struct series_source *source,
			    enum series_kind kind, int64_t thread, size_t wanted)
{
	const struct origin *const origin = &origins[kind];
	struct table_reader *const table = table_of(source, origin->table);
	const bool has_api = origin->table == TABLE_CUDA_CALL_BY_THREAD;
	const int64_t api = kind == SERIES_DRIVER_CALL ? CUDA_API_DRIVER : CUDA_API_RUNTIME;
	const int64_t key[] = { thread, has_api ? api : block->until, block->until };
	struct cell row[THREAD_STATE_COLUMNS];
	int64_t latest = MAX(block->until, INT64_MIN + 1) - 1;

	table_reader_seek(table, key, BACKWARDS);
	while (block->count < wanted && table_reader_next(table, row, origin->column_count) &&
	       row[0].type != CELL_NULL && row[0].integer == thread &&
	       (!has_api || row[CALL_INDEX_API].integer == api)) {
		struct span *const span = &block->spans[block->count];

		if (origin->read(source, row, span) && span->start <= latest) {
			latest = span->start;
			block->count++;
		}
	}
	table_reader_pause(table);
}

/* After a failure it has no more rows. */
static void fill(struct series_block *block, struct series_source *source, enum series_kind kind,
		 int64_t thread, size_t wanted)
{
	block->count = block->cursor = 0;
	if (origins[kind].query)
		fill_by_query(block, source->store, origins[kind].query, thread, wanted);
	else
		fill_from_table(block, source, kind, thread, wanted);
	block->after =
		wanted && block->count == wanted ? block->spans[wanted - 1].start : INT64_MIN;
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

static void swap(struct series_block *a, struct series_block *b)
{
	const struct series_block former = *a;

	*a = *b;
	*b = former;
}

void series_load(struct series *series, struct series_source *source, enum series_kind kind,
		 int64_t thread, int64_t time)
{
	struct series_block *const block = &series->blocks[0];

	swap(block, &series->blocks[1]);
	if (answers(block, time))
		return;

	const size_t wanted = rows_wanted(&series->blocks[1], time);

	block->until = time;
	fill(block, source, kind, thread, reserve(block, source, wanted) ? wanted : 0);
}

void series_release(struct series *series)
{
	for (size_t i = 0; i < ARRAY_SIZE(series->blocks); i++)
		free(series->blocks[i].spans);
}

void series_source_close(struct series_source *source)
{
	for (size_t i = 0; i < ARRAY_SIZE(source->tables); i++)
		table_reader_close(&source->tables[i]);
}
