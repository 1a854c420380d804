/*
 * A thread's calls, states and stacks are each stored in time order, so they are read side by side.
 * That joins them as the views do, without the views' search for every row.
 */
#include "correlate/wait_summaries.h"

#include "correlate/summary.h"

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

/* Each query starts with the first two. */
enum field {
	FIELD_START,
	FIELD_DURATION,
	FIELD_FIRST_OWN
};

static const char calls_sql[] =
	"SELECT start_ns, duration_ns, name_id, file_id, futex, sign(ret), failed, unfinished"
	" FROM syscall WHERE thread_id = ? ORDER BY start_ns";

static const char waits_sql[] =
	"SELECT start_ns, duration_ns, state, start_ns - off_cpu_ns"
	" FROM thread_state WHERE thread_id = ? AND state <> ? ORDER BY start_ns";

#define SQL_STACKS \
	"SELECT start_ns, duration_ns, stack_id, function_id FROM wait_stack WHERE thread_id = ?"

static const char stacks_sql[] = SQL_STACKS " ORDER BY start_ns";
static const char earlier_stack_sql[] = SQL_STACKS " AND start_ns <= ? ORDER BY 1 DESC LIMIT 1";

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

/* Once its rows have run out, a cursor stands after every time. */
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
	sqlite3_stmt *waits;
	struct wait wait; /* the first that is not yet summarised */
	sqlite3_stmt *stacks;
	struct stack stack;
	struct stack next_stack;
};

static struct stack read_stack(struct store *store, sqlite3_stmt *rows)
{
	if (!store_next(store, rows))
		return (struct stack){ NEVER, INT64_MIN, SUMMARY_NULL, SUMMARY_NULL };

	const int64_t start = store_column_time(rows, FIELD_START);
	const int64_t duration = summary_key(rows, FIELD_DURATION);

	return (struct stack){
		.start = start,
		.end = duration == SUMMARY_NULL ? INT64_MIN
						: start + MIN(duration, 2 * STORE_TIME_MAX),
		.id = summary_key(rows, FIELD_FIRST_OWN),
		.function = summary_key(rows, FIELD_FIRST_OWN + 1),
	};
}

static struct stack last_stack_by(struct pass *pass, int64_t time)
{
	/* Time goes back only where a thread's records disagree. */
	if (time < pass->stack.start) {
		sqlite3_stmt *const rows =
			store_select(pass->store, earlier_stack_sql,
				     CELLS(INTEGER(pass->thread), INTEGER(time)));
		const struct stack earlier = read_stack(pass->store, rows);

		/* This only repeats the step's result. */
		(void)sqlite3_reset(rows);
		return earlier;
	}
	while (pass->next_stack.start <= time) {
		pass->stack = pass->next_stack;
		pass->next_stack = read_stack(pass->store, pass->stacks);
	}
	return pass->stack;
}

static struct wait read_wait(struct store *store, sqlite3_stmt *rows)
{
	if (!store_next(store, rows))
		return (struct wait){ .start = NEVER, .end = NEVER };

	const int64_t start = store_column_time(rows, FIELD_START);

	return (struct wait){
		.start = start,
		.end = start + store_column_duration(rows, FIELD_DURATION),
		.state = sqlite3_column_int64(rows, FIELD_FIRST_OWN),
		.left_cpu = summary_key(rows, FIELD_FIRST_OWN + 1),
	};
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
	pass->wait = read_wait(pass->store, pass->waits);
}

/* A wait that outlasts the call is left for the next one. */
static void take_waits_within(struct pass *pass, int64_t start, struct summary_event *call)
{
	const struct wait *const wait = &pass->wait;
	const int64_t end = start + call->ns;

	for (; wait->start < end; take_wait(pass)) {
		const int64_t ns = MIN(wait->end, end) - MAX(wait->start, start);

		call->sums[SUM_OFF_CPU] += ns;
		call->sums[SUM_SLEEPING] += wait->state == STATE_SLEEPING ? ns : 0;
		call->sums[SUM_BLOCKED] += wait->state == STATE_BLOCKED ? ns : 0;
		if (wait->end > end)
			break;
	}
}

static void take_call(struct pass *pass, sqlite3_stmt *row)
{
	const int64_t start = store_column_time(row, FIELD_START);
	struct summary_event call = {
		.keys[KEY_THREAD] = pass->thread,
		.ns = store_column_duration(row, FIELD_DURATION),
	};

	for (int key = KEY_NAME; key < KEY_STACK; key++)
		call.keys[key] = summary_key(row, FIELD_FIRST_OWN + key - KEY_NAME);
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
	struct store *const store = pass->store;
	sqlite3_stmt *const calls = store_select(store, calls_sql, CELLS(INTEGER(thread)));

	pass->thread = thread;
	pass->waits =
		store_select(store, waits_sql, CELLS(INTEGER(thread), INTEGER(STATE_RUNNING)));
	pass->wait = read_wait(store, pass->waits);
	pass->stacks = store_select(store, stacks_sql, CELLS(INTEGER(thread)));
	pass->stack = no_stack;
	pass->next_stack = read_stack(store, pass->stacks);

	while (store_next(store, calls))
		take_call(pass, calls);
	while (pass->wait.start != NEVER)
		take_wait(pass);
	/* Stacks may be left. As above, this has no error of its own. */
	(void)sqlite3_reset(pass->stacks);
	summary_flush(&pass->call_summary);
	summary_flush(&pass->wait_summary);
}

void wait_summaries_write(struct store *store)
{
	struct pass pass = {
		.store = store,
		.call_summary = { .store = store, .table = &calls_table },
		.wait_summary = { .store = store, .table = &waits_table },
	};
	sqlite3_stmt *const threads = store_select(store, "SELECT id FROM thread", NULL, 0);

	while (store_next(store, threads))
		take_thread(&pass, sqlite3_column_int64(threads, 0));
}
