/*
 * What each thread of a timeline was doing when, read on demand in bounded memory. Failures are the
 * store's, and after one nothing is found.
 */
#ifndef CORRELATE_WHY_HISTORY_H
#define CORRELATE_WHY_HISTORY_H

#include "correlate/why/series.h"

struct thread_facts {
	int64_t process;
	int64_t start;
	int64_t end;
	int64_t creator; /* 0 if it was not seen being created */
	int64_t pid;
	int64_t ppid;
	bool is_traced;
	bool is_kernel;
	bool is_tracer;
	bool outlives_trace;
};

/* What one look at a thread leaves for the next, which is at an earlier time. It may be reset. */
struct thread_memory {
	struct span short_run_sample;
	int64_t file_call;
	int64_t file_call_stack; /* a whole one */
	int64_t gil_holder;
	int64_t gil_wait_start;
	int64_t late_rank;
	int64_t pipe;
	int64_t pipe_peer;
};

struct history {
	struct store *store;
	bool is_imported;
	bool is_one_job;          /* every traced thread belongs to the job */
	bool is_merged;           /* a wake-up between its ranks may be in no input */
	int64_t cpu_count;        /* 0 if not known */
	int64_t sample_period_ns; /* 0 if there are no samples */

	bool has_series[SERIES_KINDS];
	struct key_map threads;
	struct thread_history *last_used;
	struct series_source source;
};

void history_open(struct history *history, struct store *store);

/* Until this is called, no thread has rows. */
void history_find_series(struct history *history);
void history_close(struct history *history);

struct thread_facts history_facts(struct history *history, int64_t thread);

/* Lasts until the history is next used. NULL after a failure. */
struct thread_memory *history_memory(struct history *history, int64_t thread);

/* Finds the last row that starts before `time`. */
bool history_before(struct history *history, int64_t thread, enum series_kind kind, int64_t time,
		    struct span *span);

/*
 * Finds the row that is going on just before `end`. Whether or not there is one, `start` is raised
 * so that the same holds for all the time from there to `end`.
 */
bool history_during(struct history *history, int64_t thread, enum series_kind kind, int64_t *start,
		    int64_t end, struct span *span);

#endif
