/*
 * One thread's rows of one kind, found by time. They are read a block at a time and backwards, as
 * the analysis walks, so a look-up near the last one costs a few comparisons.
 */
#ifndef CORRELATE_WHY_SERIES_H
#define CORRELATE_WHY_SERIES_H

#include "correlate/table_reader.h"

enum series_kind {
	SERIES_STATE,
	SERIES_SYSCALL,
	SERIES_LONG_SYSCALL, /* those of LONG_SYSCALL_NS or more, and a few others */
	SERIES_WAIT_STACK,
	SERIES_SAMPLE,
	SERIES_FAULT,
	SERIES_MEMORY_STALL,
	SERIES_AFFINITY,
	SERIES_RUNTIME_CALL,
	SERIES_DRIVER_CALL,
	SERIES_OVERHEAD,
	SERIES_OPERATOR,
	SERIES_KINDS,
};

/* The default of --min-duration. */
#define LONG_SYSCALL_NS 10000

#define SPAN_COLUMNS 6
/* In place of the result of a call that has none, or a CPU that is not known. */
#define SPAN_NULL (-0x100000000LL)

/* Unless a comment says otherwise, a column that is NULL is 0. */
struct span {
	int64_t start;
	int64_t end;
	union {
		int64_t columns[SPAN_COLUMNS];
		struct {
			int64_t state, waker, wake_source; /* the last two only of a wait */
			int64_t rival, throttled_ns, cpu;  /* only if it is runnable */
		} state;
		struct {
			int64_t name, result, file, futex;
		} syscall;
		struct {
			int64_t id, function;
		} stack; /* of a wait or a sample */
		struct {
			int64_t file;
		} fault;
		struct {
			int64_t kind;
		} memory_stall;
		struct {
			int64_t cpu_count;
		} affinity;
		struct {
			int64_t name, stack;
		} call; /* of CUDA, or an overhead */
		struct {
			int64_t name, is_operator;
		} range;
	};
};

struct series_block {
	struct span *spans; /* the latest first */
	size_t count;
	size_t capacity;
	size_t cursor;
	int64_t after; /* it can answer for any later time, up to `until` */
	int64_t until;
};

/* All zeros is a series that has read nothing. */
struct series {
	struct series_block blocks[2]; /* the one last used is first */
};

/* What all series share. */
struct series_source {
	struct store *store;
	struct table_reader tables[LARGE_TABLES]; /* each is opened when it is first needed */
	size_t bytes;                             /* that have been allocated */
};

/* Whether any thread has such rows. */
bool series_exists(struct store *store, enum series_kind kind);

/* Makes the first block one that can answer for `time`. */
void series_load(struct series *series, struct series_source *source, enum series_kind kind,
		 int64_t thread, int64_t time);

/* The last row that starts before `time`, or NULL. It lasts until the series is next used. */
static inline const struct span *series_before(struct series *series, struct series_source *source,
					       enum series_kind kind, int64_t thread, int64_t time)
{
	struct series_block *const block = &series->blocks[0];

	if (time <= block->after || time > block->until)
		series_load(series, source, kind, thread, time);

	size_t at = block->cursor;

	while (at < block->count && block->spans[at].start >= time)
		at++;
	while (at && block->spans[at - 1].start < time)
		at--;
	block->cursor = at;
	return at < block->count ? &block->spans[at] : NULL;
}

void series_release(struct series *series);
void series_source_close(struct series_source *source);

#endif
