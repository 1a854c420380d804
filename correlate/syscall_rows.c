#include "correlate/syscall_rows.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/sorted_table.h"

#define TOTALS_INTERVAL_NS 500000000
/* Bounds the search, for a thread that goes through thousands of files. */
#define KEPT_TOTALS_MAX 64

struct call {
	int64_t start;
	int64_t end;
	int64_t name_id;
	int64_t result;
	uint64_t flags;
	int64_t file_id;
	uint64_t futex;
};

struct totals {
	struct totals *next;
	int64_t name_id;
	int64_t file_id;
	int64_t start;
	int64_t end;
	uint64_t count;
	uint64_t errors;
	uint64_t unfinished;
	uint64_t total;
	uint64_t min;
	uint64_t max;
	uint64_t read_bytes;
	uint64_t written_bytes;
	double sum_squares;
	struct histogram histogram;
};

struct caller {
	int64_t thread_id;
	struct totals *kept; /* one for each name and file in the current interval */
	unsigned int kept_count;
	int64_t finished_until;
	bool active; /* in the current interval */
	bool has_open_call;
	struct call open_call;
};

struct syscall_rows {
	struct store *store;
	struct ids *ids;
	struct key_map callers;
	struct row_sorter calls;
	int64_t watermark;
	int64_t interval_start;
};

struct syscall_rows *syscall_rows_new(struct store *store, struct ids *ids)
{
	struct syscall_rows *const rows = calloc(1, sizeof(*rows));

	if (rows)
		*rows = (struct syscall_rows){ .store = store,
					       .ids = ids,
					       .calls = row_sorter_by(store, 2) };
	return rows;
}

static void free_kept(struct caller *caller)
{
	while (caller->kept) {
		struct totals *const next = caller->kept->next;

		free(caller->kept);
		caller->kept = next;
	}
	caller->kept_count = 0;
}

static void free_caller(void *caller)
{
	free_kept(caller);
	free(caller);
}

void syscall_rows_free(struct syscall_rows *rows)
{
	if (!rows)
		return;
	key_map_clear(&rows->callers, free_caller);
	row_sorter_free(&rows->calls);
	free(rows);
}

static struct caller *find_caller(struct syscall_rows *rows, uint64_t thread)
{
	struct caller *caller = key_map_get(&rows->callers, thread);

	if (!caller) {
		caller = key_map_put_new(&rows->callers, thread, sizeof(*caller));
		if (!caller) {
			store_fail(rows->store, -ENOMEM);
			return NULL;
		}
		caller->thread_id = ids_row(rows->ids, ROW_THREAD, thread);
	}
	caller->active = true;
	return caller;
}

static void write_totals(struct syscall_rows *rows, const struct caller *caller,
			 const struct totals *totals, bool kept)
{
	char histogram[HISTOGRAM_JSON_SIZE];

	histogram_to_json(&totals->histogram, histogram);
	store_run(
		rows->store,
		"INSERT INTO syscall_total VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		CELLS(INTEGER(caller->thread_id), NONZERO(totals->name_id), INTEGER(totals->start),
		      INTEGER(totals->end - totals->start), INTEGER(kept), INTEGER(totals->count),
		      INTEGER(totals->errors), INTEGER(totals->unfinished), INTEGER(totals->total),
		      INTEGER(totals->min), INTEGER(totals->max), REAL(totals->sum_squares),
		      TEXT(histogram), NONZERO(totals->file_id), INTEGER(totals->read_bytes),
		      INTEGER(totals->written_bytes)));
}

static void write_kept(struct syscall_rows *rows, struct caller *caller)
{
	for (const struct totals *totals = caller->kept; totals; totals = totals->next)
		write_totals(rows, caller, totals, true);
	free_kept(caller);
}

static void add_to_totals(struct syscall_rows *rows, struct caller *caller, const struct call *call)
{
	const uint64_t duration = (uint64_t)(call->end - call->start);
	struct totals *totals = caller->kept;

	while (totals && (totals->name_id != call->name_id || totals->file_id != call->file_id))
		totals = totals->next;
	if (!totals) {
		if (caller->kept_count == KEPT_TOTALS_MAX)
			write_kept(rows, caller);
		totals = malloc(sizeof(*totals));
		if (!totals) {
			store_fail(rows->store, -ENOMEM);
			return;
		}
		*totals = (struct totals){ .next = caller->kept,
					   .name_id = call->name_id,
					   .file_id = call->file_id,
					   .start = call->start,
					   .min = duration };
		caller->kept = totals;
		caller->kept_count++;
	}
	totals->start = MIN(totals->start, call->start);
	totals->end = MAX(totals->end, call->end);
	totals->count++;
	totals->errors += !!(call->flags & SYSCALL_FAILED);
	totals->unfinished += !!(call->flags & (SYSCALL_OPEN_AT_START | SYSCALL_OPEN_AT_END));
	totals->total += duration;
	totals->read_bytes += call->flags & SYSCALL_READS ? (uint64_t)MAX(call->result, 0) : 0;
	totals->written_bytes += call->flags & SYSCALL_WRITES ? (uint64_t)MAX(call->result, 0) : 0;
	totals->min = MIN(totals->min, duration);
	totals->max = MAX(totals->max, duration);
	totals->sum_squares += (double)duration * (double)duration;
	totals->histogram.counts[histogram_bucket(duration)]++;
}

static void write_call(struct syscall_rows *rows, struct caller *caller, const struct call *call)
{
	const int unfinished = (call->flags & SYSCALL_OPEN_AT_END ? OPEN_AT_END : 0) |
			       (call->flags & SYSCALL_OPEN_AT_START ? OPEN_AT_START : 0);

	row_sorter_add(&rows->calls,
		       CELLS(INTEGER(caller->thread_id), INTEGER(call->start), INTEGER(0),
			     INTEGER(call->end - call->start), NONZERO(call->name_id),
			     call->flags & SYSCALL_NO_RESULT ? NO_VALUE : INTEGER(call->result),
			     INTEGER(!!(call->flags & SYSCALL_FAILED)), NONZERO(call->file_id),
			     NONZERO(call->futex), INTEGER(unfinished)));
	add_to_totals(rows, caller, call);
}

static void put_call(struct syscall_rows *rows, const struct record_syscall *record)
{
	struct caller *const caller = find_caller(rows, record->thread);
	const int64_t start = MAX(store_time(rows->store, record->start), 0);
	const struct call call = {
		.start = start,
		.end = MAX(store_time(rows->store, record->start + record->duration), start),
		.name_id = ids_string(rows->ids, record->name),
		.result = record->result,
		.flags = record->flags,
		.file_id = ids_row(rows->ids, ROW_FILE, record->file),
		.futex = record->futex,
	};

	if (!caller)
		return;
	if (!(call.flags & SYSCALL_OPEN_AT_END)) {
		caller->finished_until = MAX(caller->finished_until, call.end);
		write_call(rows, caller, &call);
	} else if (!caller->has_open_call || call.start >= caller->open_call.start) {
		caller->has_open_call = true;
		caller->open_call = call;
	}
}

static void put_totals(struct syscall_rows *rows, const struct record_syscall_totals *record)
{
	struct caller *const caller = find_caller(rows, record->thread);
	struct totals totals = {
		.name_id = ids_string(rows->ids, record->name),
		.start = MAX(store_time(rows->store, record->start), 0),
		.end = MAX(store_time(rows->store, record->end), 0),
		.count = record->count,
		.errors = record->errors,
		.total = record->total,
		.min = record->min,
		.max = record->max,
		.file_id = ids_row(rows->ids, ROW_FILE, record->file),
		.read_bytes = record->read_bytes,
		.written_bytes = record->written_bytes,
		.sum_squares = record->sum_squares,
	};

	if (!caller || !totals.count)
		return;
	if (record->histogram)
		totals.histogram = *record->histogram;
	caller->finished_until = MAX(caller->finished_until, totals.end);
	write_totals(rows, caller, &totals, false);
}

/* A call's end may arrive before the report that it was open, so this compares times. */
static bool is_in_call(const struct caller *caller)
{
	return caller->has_open_call && caller->open_call.start >= caller->finished_until;
}

static bool end_interval(void *value, void *context)
{
	struct caller *const caller = value;
	const bool keep = caller->active || is_in_call(caller);

	write_kept(context, caller);
	caller->active = false;
	if (!keep)
		free(caller);
	return keep;
}

void syscall_rows_put(struct syscall_rows *rows, const struct record *record)
{
	if (record->kind == RECORD_SYSCALL) {
		put_call(rows, &record->syscall);
	} else if (record->kind == RECORD_SYSCALL_TOTALS) {
		put_totals(rows, &record->syscall_totals);
	} else if (record->kind == RECORD_WATERMARK) {
		rows->watermark = store_time(rows->store, record->watermark.time);
		if (rows->watermark - rows->interval_start >= TOTALS_INTERVAL_NS) {
			key_map_filter(&rows->callers, end_interval, rows);
			rows->interval_start = rows->watermark;
		}
	}
}

static bool forget_open_call(void *value, void *context)
{
	struct caller *const caller = value;

	(void)context;
	caller->has_open_call = false;
	return true;
}

void syscall_rows_interrupt(struct syscall_rows *rows)
{
	key_map_filter(&rows->callers, forget_open_call, NULL);
}

static bool finish_caller(void *value, void *context)
{
	struct syscall_rows *const rows = context;
	struct caller *const caller = value;

	/* If the thread has ended, so has the call, and the record of that was lost. */
	if (is_in_call(caller) &&
	    !store_query(rows->store, "SELECT NOT unfinished & ? FROM thread WHERE id = ?",
			 CELLS(INTEGER(OPEN_AT_END), INTEGER(caller->thread_id)))) {
		caller->open_call.end = MAX(rows->watermark, caller->open_call.start);
		write_call(rows, caller, &caller->open_call);
	}
	return end_interval(caller, rows);
}

void syscall_rows_finish(struct syscall_rows *rows, int64_t end)
{
	rows->watermark = end;
	key_map_filter(&rows->callers, finish_caller, rows);
	sorted_table_write(&rows->calls, "syscall", TIES_NUMBER);
}
