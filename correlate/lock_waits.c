/* Calls are read backwards, so that each other table mostly has its next answer a few rows on. */
#include "correlate/lock_waits.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/columns.h"
#include "correlate/side_thread.h"
#include "correlate/summary.h"
#include "correlate/table_reader.h"

/* A seek costs about as much as this many rows. */
#define STEPS_PER_SEEK 16

#define BATCH_SIZE 4096

/* The rows of all three tables start with these. */
enum {
	COLUMN_THREAD,
	COLUMN_START,
};

struct finder {
	struct table_cursor cursor;
	int64_t thread; /* with `time`, the last question */
	int64_t time;
};

/* Ids are as summary_key() gives them. */
struct wait {
	int64_t thread;
	struct period time;
	int64_t ns; /* in the window */
	int64_t futex;
	int64_t stack;
	int64_t function;
	int64_t name;
	bool is_cut;
	bool was_acquired;

	int64_t waker;
	int64_t waker_call; /* the name of the one that it was in */
	int64_t waker_stack;
};

struct batch {
	size_t count;
	struct wait waits[BATCH_SIZE];
};

/* Finds the wakers of one batch, while the next is being read. */
struct wakers {
	struct side_thread side;
	struct batch *batch;
	struct finder states;
	struct finder calls;
	struct finder stacks;
};

struct meaning {
	bool is_gil;
	bool is_futex_call;
};

struct search {
	struct store store;
	struct period window;
	struct summary summary;
	struct key_map meanings; /* by string */
	struct table_reader calls;
	struct finder stacks;
	int64_t summed_thread;
	struct batch *batch;

	int64_t thread;
	bool has_gil_wait;
	struct wait gil_wait;
	struct key_map gil_ns_by_stack;
	int64_t heaviest_gil_ns;

	struct batch batches[2];
	struct wakers wakers;
};

/* clang-format off */
static const char tables_sql[] =
	"CREATE TEMP TABLE lock_wait (thread_id, futex, stack_id, function_id, name_id, waker,"
	"  release_stack_id, is_cut, count, ns, max_ns, min_ns, sum_squares, durations);"
	"CREATE TEMP VIEW lock_waits AS"
	"  SELECT t.process_id, thread_id, futex, stack_id, f.text AS function, n.text AS name, waker,"
	"    release_stack_id, count, ns, durations, is_cut * count AS cut"
	"  FROM lock_wait LEFT JOIN thread t ON t.id = thread_id"
	"  LEFT JOIN string f ON f.id = function_id LEFT JOIN string n ON n.id = name_id";
/* clang-format on */

static const struct summary_table waits_table = {
	"INSERT INTO lock_wait VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	.key_count = 8,
	.has_durations = true,
};

static struct finder open_finder(struct store *store, enum large_table table, size_t column_count)
{
	return (struct finder){ table_cursor_open(store, table, column_count), .time = INT64_MIN };
}

static bool is_too_late(const struct finder *finder)
{
	return table_cursor_is_in(&finder->cursor, finder->thread) &&
	       finder->cursor.row[COLUMN_START].integer >= finder->time;
}

/* The thread's last row that starts before `time`, or NULL. */
static const struct cell *row_before(struct finder *finder, int64_t thread, int64_t time)
{
	struct table_cursor *const cursor = &finder->cursor;
	const bool goes_on = thread == finder->thread && time <= finder->time;

	finder->thread = thread;
	finder->time = time;
	for (int steps = 0; goes_on && steps < STEPS_PER_SEEK && is_too_late(finder); steps++)
		table_cursor_advance(cursor);
	if (!goes_on || is_too_late(finder)) {
		table_reader_seek(&cursor->table, (const int64_t[]){ thread, time }, BACKWARDS);
		table_cursor_advance(cursor);
	}
	return table_cursor_is_in(cursor, thread) && !is_too_late(finder) ? cursor->row : NULL;
}

static const struct cell *stack_of_call(struct finder *stacks, int64_t thread, int64_t start)
{
	static const struct cell none[WAIT_STACK_COLUMNS];
	const struct cell *const row = row_before(stacks, thread, start + 1);

	return row && row[WAIT_STACK_START].integer == start ? row : none;
}

static struct meaning meaning_of(struct search *search, int64_t string)
{
	struct meaning *meaning = key_map_get(&search->meanings, (uint64_t)string);

	if (meaning)
		return *meaning;
	meaning = key_map_put_new(&search->meanings, (uint64_t)string, sizeof(*meaning));
	if (!meaning) {
		store_fail(&search->store, -ENOMEM);
		return (struct meaning){ 0 };
	}
	meaning->is_gil =
		store_query(&search->store, "SELECT text LIKE 'GIL' FROM string WHERE id = ?",
			    CELLS(INTEGER(string)));
	meaning->is_futex_call =
		store_query(&search->store, "SELECT text GLOB 'futex*' FROM string WHERE id = ?",
			    CELLS(INTEGER(string)));
	return *meaning;
}

/* The state that the wait's last wake-up is recorded on. Whoever sent a signal released nothing. */
static const struct cell *find_wake(struct finder *states, const struct wait *wait)
{
	const struct cell *state;

	for (int64_t time = wait->time.end;
	     wait->was_acquired && (state = row_before(states, wait->thread, time)) &&
	     (time = state[THREAD_STATE_START].integer) >= wait->time.start;) {
		if (state[THREAD_STATE_WAKE_SOURCE].integer == WAKE_TASK)
			return state;
	}
	return NULL;
}

static void find_waker(struct wakers *wakers, struct wait *wait)
{
	const struct cell *const wake = find_wake(&wakers->states, wait);

	wait->waker = wake ? summary_key(wake[THREAD_STATE_WAKER]) : SUMMARY_NULL;
	wait->waker_call = 0;
	if (!wake)
		return;

	const int64_t waker = wake[THREAD_STATE_WAKER].integer;
	const struct period state =
		period_of(wake[THREAD_STATE_START], wake[THREAD_STATE_DURATION]);
	const int64_t time =
		wake[THREAD_STATE_STATE].integer == STATE_RUNNABLE ? state.start : state.end;
	const struct cell *const call = row_before(&wakers->calls, waker, time + 1);

	if (!call)
		return;

	const struct period release = period_of(call[SYSCALL_START], call[SYSCALL_DURATION]);

	if (release.end < time)
		return;
	wait->waker_call = call[SYSCALL_NAME].integer;
	wait->waker_stack =
		summary_key(stack_of_call(&wakers->stacks, waker, release.start)[WAIT_STACK_STACK]);
}

static void find_wakers(void *context)
{
	struct wakers *const wakers = context;

	for (size_t i = 0; i < wakers->batch->count; i++)
		find_waker(wakers, &wakers->batch->waits[i]);
}

static void sum_wait(struct search *search, const struct wait *wait)
{
	const bool was_released =
		wait->waker_call && meaning_of(search, wait->waker_call).is_futex_call;
	const struct summary_event event = {
		.keys = { wait->thread, wait->futex, wait->stack, wait->function, wait->name,
			  wait->waker, was_released ? wait->waker_stack : SUMMARY_NULL,
			  wait->is_cut },
		.ns = wait->ns,
	};

	if (wait->thread != search->summed_thread)
		summary_flush(&search->summary);
	search->summed_thread = wait->thread;
	summary_add(&search->summary, &event);
}

/* Hands over the waits that have been read, and sums up those that were handed over before. */
static void exchange(struct search *search)
{
	struct wakers *const wakers = &search->wakers;
	struct batch *const done = wakers->batch;

	side_thread_wait(&wakers->side);
	wakers->batch = search->batch;
	side_thread_start(&wakers->side, find_wakers, wakers);
	for (size_t i = 0; i < done->count; i++)
		sum_wait(search, &done->waits[i]);
	done->count = 0;
	search->batch = done;
}

/* A table that is read by queries needs the connection, and so this thread. */
static void launch(struct wakers *wakers)
{
	struct btree_reader *const readers[] = { wakers->states.cursor.table.pages,
						 wakers->calls.cursor.table.pages,
						 wakers->stacks.cursor.table.pages };

	if (wakers->side.was_launched || !readers[0] || !readers[1] || !readers[2])
		return;
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
		btree_reader_hand_over(readers[i], &wakers->side.store);
	side_thread_launch(&wakers->side);
}

static void add_wait(struct search *search, const struct wait *wait)
{
	search->batch->waits[search->batch->count++] = *wait;
	if (search->batch->count < BATCH_SIZE)
		return;
	launch(&search->wakers);
	exchange(search);
}

static void end_gil_wait(struct search *search)
{
	if (!search->has_gil_wait)
		return;
	add_wait(search, &search->gil_wait);
	search->has_gil_wait = false;
	key_map_clear(&search->gil_ns_by_stack, free);
}

/* Only a damaged timeline comes near the limit. */
static int64_t bounded_sum(int64_t sum, int64_t ns)
{
	return MIN(sum + ns, STORE_TIME_MAX);
}

/* A wait has the stack under which most of it went. */
static void weigh_gil_stack(struct search *search, const struct wait *call)
{
	struct key_map *const weights = &search->gil_ns_by_stack;
	int64_t *const ns = key_map_get(weights, (uint64_t)call->stack)
				    ?: key_map_put_new(weights, (uint64_t)call->stack, sizeof(*ns));

	if (!ns) {
		store_fail(&search->store, -ENOMEM);
		return;
	}
	*ns = bounded_sum(*ns, call->ns);
	if (*ns > search->heaviest_gil_ns ||
	    (*ns == search->heaviest_gil_ns && call->stack < search->gil_wait.stack)) {
		search->gil_wait.stack = call->stack;
		search->heaviest_gil_ns = *ns;
	}
}

/*
 * A wait for the GIL times out every few ms and starts again, unless the holder lets go at once. A
 * call for something else shows that it did, and so parts two waits.
 */
static void take_gil_call(struct search *search, const struct wait *call, bool timed_out)
{
	struct wait *const wait = &search->gil_wait;

	if (timed_out && search->has_gil_wait) {
		wait->time =
			(struct period){ call->time.start, MAX(wait->time.end, call->time.end) };
		wait->ns = bounded_sum(wait->ns, call->ns);
		wait->futex = MIN(wait->futex, call->futex);
		wait->is_cut |= call->is_cut;
	} else {
		end_gil_wait(search);
		*wait = *call;
		search->has_gil_wait = true;
		search->heaviest_gil_ns = -1;
	}
	if (call->stack != SUMMARY_NULL)
		weigh_gil_stack(search, call);
}

static void take_call(struct search *search, const struct cell *call)
{
	const struct period window = search->window;
	const struct period time = period_of(call[SYSCALL_START], call[SYSCALL_DURATION]);

	if (time.start >= window.end || (time.end <= window.start && time.start < window.start))
		return;

	const struct cell *const stack = stack_of_call(&search->stacks, search->thread, time.start);
	const struct period inside = { MAX(time.start, window.start), MIN(time.end, window.end) };
	const struct wait wait = {
		.thread = search->thread,
		.time = time,
		.ns = inside.end > inside.start ? inside.end - inside.start : 0,
		.futex = call[SYSCALL_FUTEX].integer,
		.stack = summary_key(stack[WAIT_STACK_STACK]),
		.function = summary_key(stack[WAIT_STACK_FUNCTION]),
		.name = summary_key(call[SYSCALL_NAME]),
		.is_cut = call[SYSCALL_UNFINISHED].integer || time.start < window.start ||
			  time.end > window.end,
		.was_acquired =
			call[SYSCALL_RET].type != CELL_NULL && call[SYSCALL_RET].integer >= 0,
	};

	if (meaning_of(search, wait.function).is_gil) {
		take_gil_call(search, &wait, call[SYSCALL_RET].integer == -ETIMEDOUT);
		return;
	}
	if (wait.function != SUMMARY_NULL)
		end_gil_wait(search);
	add_wait(search, &wait);
}

static void take_thread(struct search *search, int64_t thread)
{
	struct cell call[SYSCALL_COLUMNS];

	search->thread = thread;
	table_reader_seek(&search->calls, (const int64_t[]){ thread, search->window.end },
			  BACKWARDS);
	while (table_reader_next(&search->calls, call, ARRAY_SIZE(call)) &&
	       call[SYSCALL_THREAD].integer == thread) {
		if (call[SYSCALL_FUTEX].type != CELL_NULL)
			take_call(search, call);
		else if (search->has_gil_wait &&
			 !meaning_of(search, summary_key(call[SYSCALL_NAME])).is_futex_call)
			end_gil_wait(search);
	}
	end_gil_wait(search);
}

static void open_wakers(struct wakers *wakers, struct store *store, struct batch *batch)
{
	wakers->side.owner = store;
	wakers->batch = batch;
	wakers->states = open_finder(store, TABLE_THREAD_STATE, THREAD_STATE_WAKE_SOURCE + 1);
	wakers->calls = open_finder(store, TABLE_SYSCALL, SYSCALL_NAME + 1);
	wakers->stacks = open_finder(store, TABLE_WAIT_STACK, WAIT_STACK_STACK + 1);
}

static void close_wakers(struct wakers *wakers)
{
	side_thread_end(&wakers->side);
	table_reader_close(&wakers->states.cursor.table);
	table_reader_close(&wakers->calls.cursor.table);
	table_reader_close(&wakers->stacks.cursor.table);
}

int lock_waits_write(sqlite3_stmt *threads, struct period window)
{
	struct search *const search = calloc(1, sizeof(*search));

	if (!search)
		return -ENOMEM;

	struct store *const store = &search->store;

	store->db = sqlite3_db_handle(threads);
	store_script(store, tables_sql);
	search->window = window;
	search->summary = (struct summary){ .store = store, .table = &waits_table };
	search->calls = table_reader_open(store, TABLE_SYSCALL);
	search->stacks = open_finder(store, TABLE_WAIT_STACK, WAIT_STACK_COLUMNS);
	search->batch = &search->batches[0];
	open_wakers(&search->wakers, store, &search->batches[1]);
	while (store_next(store, threads))
		take_thread(search, sqlite3_column_int64(threads, 0));
	for (size_t i = 0; i < ARRAY_SIZE(search->batches); i++)
		exchange(search);
	summary_flush(&search->summary);
	close_wakers(&search->wakers);
	table_reader_close(&search->calls);
	table_reader_close(&search->stacks.cursor.table);
	key_map_clear(&search->meanings, free);
	store_release(store);

	const int error = store->error;

	free(search);
	return error;
}
