/*
 * A thread's calls, states and stacks are each stored in time order, so they are read side by side.
 * That joins them as the views do, without the views' search for every row.
 */
#include "correlate/wait_summaries.h"

#include "correlate/columns.h"
#include "correlate/summary.h"
#include "correlate/table_reader.h"

enum call_key {
	KEY_THREAD,
	KEY_NAME,
	KEY_FILE,
	KEY_FUTEX,
	KEY_RET_SIGN,
	KEY_FAILED,
	KEY_UNFINISHED,
	KEY_STACK,
	KEY_FUNCTION,
	CALL_KEYS
};

enum call_sum {
	SUM_OFF_CPU,
	SUM_SLEEPING,
	SUM_BLOCKED,
	CALL_SUMS
};

static const char earlier_stack_sql[] =
	"SELECT * FROM wait_stack WHERE thread_id = ? AND start_ns <= ?"
	" ORDER BY start_ns DESC LIMIT 1";

static const char earlier_waits_sql[] =
	"SELECT * FROM thread_state WHERE thread_id = ?1 AND start_ns < ?3 AND start_ns >= ifnull("
	"  (SELECT max(start_ns) FROM thread_state WHERE thread_id = ?1 AND start_ns <= ?2), ?2)";

static const struct summary_table calls_table = {
	"INSERT INTO syscall_summary VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	.key_count = CALL_KEYS,
	.sum_count = CALL_SUMS,
	.has_durations = true,
};

static const struct summary_table waits_table = {
	"INSERT INTO off_cpu_summary VALUES (?, ?, ?, ?, ?, ?)",
	.key_count = 3,
};

/* Once a thread's waits have run out, the next stands after every time. */
#define NEVER INT64_MAX

struct stack {
	int64_t start;
	int64_t end;
	int64_t id;
	int64_t function;
};

static const struct stack no_stack = { INT64_MIN, INT64_MIN, SUMMARY_NULL, SUMMARY_NULL };

/* A state other than running. */
struct wait {
	int64_t start;
	int64_t end;
	int64_t state;
	int64_t left_cpu;
};

struct pass {
	struct store *store;
	struct summary call_summary;
	struct summary wait_summary;
	int64_t thread;
	struct table_cursor calls; /* each at its first row that has not been taken */
	struct table_cursor states;
	struct wait wait;    /* the first that is not yet summarised */
	int64_t taken_until; /* the end of the one before it */
	struct table_cursor stacks;
	struct stack stack;
};

/* Whether the thread has a row left. It passes over those of earlier threads. */
static bool has_row_of(struct table_cursor *cursor, int64_t thread)
{
	while (cursor->has_row && cursor->row[0].integer < thread)
		table_cursor_advance(cursor);
	return table_cursor_is_in(cursor, thread);
}

static struct stack stack_in(const struct cell *row)
{
	const int64_t start = row[WAIT_STACK_START].integer;
	const int64_t duration = summary_key(row[WAIT_STACK_DURATION]);

	return (struct stack){
		.start = start,
		.end = duration == SUMMARY_NULL ? INT64_MIN
						: start + MIN(duration, 2 * STORE_TIME_MAX),
		.id = summary_key(row[WAIT_STACK_STACK]),
		.function = summary_key(row[WAIT_STACK_FUNCTION]),
	};
}

static struct stack find_earlier_stack(struct pass *pass, int64_t time)
{
	sqlite3_stmt *const rows = store_select(pass->store, earlier_stack_sql,
						CELLS(INTEGER(pass->thread), INTEGER(time)));
	struct cell row[WAIT_STACK_COLUMNS];

	if (!store_next(pass->store, rows))
		return no_stack;
	store_integers(rows, row, ARRAY_SIZE(row));
	/* This only repeats the step's result. */
	(void)sqlite3_reset(rows);
	return stack_in(row);
}

static struct stack last_stack_by(struct pass *pass, int64_t time)
{
	struct table_cursor *const stacks = &pass->stacks;

	/* Time goes back only where a thread's records disagree. */
	if (time < pass->stack.start)
		return find_earlier_stack(pass, time);
	for (; has_row_of(stacks, pass->thread) && stacks->row[WAIT_STACK_START].integer <= time;
	     table_cursor_advance(stacks))
		pass->stack = stack_in(stacks->row);
	return pass->stack;
}

static struct wait wait_in(const struct cell *row)
{
	const int64_t start = row[THREAD_STATE_START].integer;
	const struct cell off_cpu = row[THREAD_STATE_OFF_CPU];

	return (struct wait){
		.start = start,
		.end = start + row[THREAD_STATE_DURATION].integer,
		.state = row[THREAD_STATE_STATE].integer,
		.left_cpu = off_cpu.type == CELL_NULL ? SUMMARY_NULL : start - off_cpu.integer,
	};
}

static void read_wait(struct pass *pass)
{
	const struct cell *const row = pass->states.row;

	while (has_row_of(&pass->states, pass->thread) &&
	       row[THREAD_STATE_STATE].integer == STATE_RUNNING)
		table_cursor_advance(&pass->states);
	if (!has_row_of(&pass->states, pass->thread)) {
		pass->wait = (struct wait){ .start = NEVER, .end = NEVER };
		return;
	}

	pass->wait = wait_in(row);
	table_cursor_advance(&pass->states);
}

static int64_t stack_of_wait(struct pass *pass, const struct wait *wait)
{
	if (wait->left_cpu == SUMMARY_NULL)
		return SUMMARY_NULL;

	const struct stack stack = last_stack_by(pass, wait->left_cpu);

	return stack.end >= wait->left_cpu ? stack.id : SUMMARY_NULL;
}

static void take_wait(struct pass *pass)
{
	const struct wait *const wait = &pass->wait;

	if (wait->state >= STATE_RUNNABLE && wait->state <= STATE_STOPPED) {
		const struct summary_event event = {
			.keys = { pass->thread, wait->state, stack_of_wait(pass, wait) },
			.ns = wait->end - wait->start,
		};

		summary_add(&pass->wait_summary, &event);
	}
	pass->taken_until = wait->end;
	read_wait(pass);
}

static void add_overlap(const struct wait *wait, int64_t start, struct summary_event *call)
{
	const int64_t ns = MAX(MIN(wait->end, start + call->ns) - MAX(wait->start, start), 0);

	call->sums[SUM_OFF_CPU] += wait->state != STATE_RUNNING ? ns : 0;
	call->sums[SUM_SLEEPING] += wait->state == STATE_SLEEPING ? ns : 0;
	call->sums[SUM_BLOCKED] += wait->state == STATE_BLOCKED ? ns : 0;
}

/* Imported calls nest, and the outer one has taken the waits of both. */
static void add_earlier_waits(struct pass *pass, int64_t start, struct summary_event *call)
{
	const int64_t end = MIN(start + call->ns, pass->wait.start);
	sqlite3_stmt *const rows =
		store_select(pass->store, earlier_waits_sql,
			     CELLS(INTEGER(pass->thread), INTEGER(start), INTEGER(end)));
	struct cell row[THREAD_STATE_OFF_CPU + 1];

	while (store_next(pass->store, rows)) {
		store_integers(rows, row, ARRAY_SIZE(row));

		const struct wait wait = wait_in(row);

		add_overlap(&wait, start, call);
	}
}

/* A wait that outlasts the call is left for the next one. */
static void take_waits_within(struct pass *pass, int64_t start, struct summary_event *call)
{
	const struct wait *const wait = &pass->wait;
	const int64_t end = start + call->ns;

	if (start < pass->taken_until)
		add_earlier_waits(pass, start, call);
	for (; wait->start < end; take_wait(pass)) {
		add_overlap(wait, start, call);
		if (wait->end > end)
			break;
	}
}

static void take_call(struct pass *pass, const struct cell *row)
{
	const int64_t start = row[SYSCALL_START].integer;
	const int64_t ret = row[SYSCALL_RET].integer;
	struct summary_event call = {
		.keys[KEY_THREAD] = pass->thread,
		.keys[KEY_NAME] = summary_key(row[SYSCALL_NAME]),
		.keys[KEY_FILE] = summary_key(row[SYSCALL_FILE]),
		.keys[KEY_FUTEX] = summary_key(row[SYSCALL_FUTEX]),
		.keys[KEY_RET_SIGN] =
			row[SYSCALL_RET].type == CELL_NULL ? SUMMARY_NULL : (ret > 0) - (ret < 0),
		.keys[KEY_FAILED] = row[SYSCALL_HAS_FAILED].integer,
		.keys[KEY_UNFINISHED] = row[SYSCALL_UNFINISHED].integer,
		.ns = row[SYSCALL_DURATION].integer,
	};

	while (pass->wait.end <= start)
		take_wait(pass);

	const struct stack stack = last_stack_by(pass, start);

	call.keys[KEY_STACK] = stack.start == start ? stack.id : SUMMARY_NULL;
	call.keys[KEY_FUNCTION] = stack.start == start ? stack.function : SUMMARY_NULL;
	take_waits_within(pass, start, &call);
	summary_add(&pass->call_summary, &call);
}

static void take_thread(struct pass *pass, int64_t thread)
{
	pass->thread = thread;
	pass->stack = no_stack;
	pass->taken_until = INT64_MIN;
	read_wait(pass);
	for (; has_row_of(&pass->calls, thread); table_cursor_advance(&pass->calls))
		take_call(pass, pass->calls.row);
	while (pass->wait.start != NEVER)
		take_wait(pass);
	summary_flush(&pass->call_summary);
	summary_flush(&pass->wait_summary);
}

void wait_summaries_write(struct store *store)
{
	struct pass pass = {
		.store = store,
		.call_summary = { .store = store, .table = &calls_table },
		.wait_summary = { .store = store, .table = &waits_table },
		.calls = table_cursor_open(store, TABLE_SYSCALL, SYSCALL_COLUMNS),
		.states = table_cursor_open(store, TABLE_THREAD_STATE, THREAD_STATE_OFF_CPU + 1),
		.stacks = table_cursor_open(store, TABLE_WAIT_STACK, WAIT_STACK_COLUMNS),
	};
	sqlite3_stmt *const threads =
		store_select(store, "SELECT id FROM thread ORDER BY id", NULL, 0);

	table_cursor_advance(&pass.calls);
	table_cursor_advance(&pass.states);
	table_cursor_advance(&pass.stacks);
	while (store_next(store, threads))
		take_thread(&pass, sqlite3_column_int64(threads, 0));
	table_reader_close(&pass.calls.table);
	table_reader_close(&pass.states.table);
	table_reader_close(&pass.stacks.table);
}
