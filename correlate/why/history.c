#include "correlate/why/history.h"

#include <errno.h>
#include <stdlib.h>

/* Beyond this everything is forgotten, and read again if it is needed. */
#define CACHED_BYTES_MAX (64 << 20)
#define NS_PER_SECOND    1000000000

struct thread_history {
	int64_t id;
	struct thread_facts facts;
	struct thread_memory memory;
	struct series series[SERIES_KINDS];
};

/* clang-format off */
static const char facts_sql[] =
	"SELECT process_id, t.start_ns, t.end_ns, creator_id, pid, ppid, t.traced, is_kernel,"
	"  t.comm IN ('gtrace-flush', 'gtrace-watch') OR p.comm = 'gtrace' AND NOT t.traced,"
	"  t.unfinished & 1 "
	"FROM thread t LEFT JOIN process p ON p.id = process_id WHERE t.id = ?";
/* clang-format on */

static int64_t read_property(struct store *store, const char *key)
{
	return store_query(store, "SELECT value FROM property WHERE key = ?", CELLS(TEXT(key)));
}

void history_open(struct history *history, struct store *store)
{
	const int64_t sample_hz = read_property(store, "sample_hz");

	*history = (struct history){
		.store = store,
		.source.store = store,
		.is_imported =
			store_query(store, "SELECT 1 FROM property WHERE key = 'source'", NULL, 0),
		.is_one_job = store_query(
			store, "SELECT value <> 'all' FROM property WHERE key = 'scope'", NULL, 0),
		.is_merged = read_property(store, "inputs") > 1,
		.cpu_count = read_property(store, "cpus"),
		.sample_period_ns = sample_hz > 0 ? NS_PER_SECOND / sample_hz : 0,
	};
}

void history_find_series(struct history *history)
{
	for (enum series_kind kind = 0; kind < SERIES_KINDS; kind++)
		history->has_series[kind] = series_exists(history->store, kind);
}

static void free_thread(void *value)
{
	struct thread_history *const thread = value;

	for (size_t i = 0; i < ARRAY_SIZE(thread->series); i++)
		series_release(&thread->series[i]);
	free(thread);
}

static void forget(struct history *history)
{
	key_map_clear(&history->threads, free_thread);
	history->last_used = NULL;
	history->source.bytes = 0;
}

void history_close(struct history *history)
{
	forget(history);
	series_source_close(&history->source);
}

static struct thread_facts read_facts(struct store *store, int64_t id)
{
	sqlite3_stmt *const row = store_select(store, facts_sql, CELLS(INTEGER(id)));
	struct thread_facts facts = { 0 };

	while (store_next(store, row))
		facts = (struct thread_facts){
			.process = sqlite3_column_int64(row, 0),
			.start = store_column_time(row, 1),
			.end = store_column_time(row, 2),
			.creator = sqlite3_column_int64(row, 3),
			.pid = sqlite3_column_int64(row, 4),
			.ppid = sqlite3_column_int64(row, 5),
			.is_traced = sqlite3_column_int(row, 6),
			.is_kernel = sqlite3_column_int(row, 7),
			.is_tracer = sqlite3_column_int(row, 8),
			.outlives_trace = sqlite3_column_int(row, 9),
		};
	return facts;
}

static struct thread_history *add_thread(struct history *history, int64_t id)
{
	struct thread_history *const thread =
		key_map_put_new(&history->threads, (uint64_t)id, sizeof(*thread));

	if (!thread) {
		store_fail(history->store, -ENOMEM);
		return NULL;
	}
	history->source.bytes += sizeof(*thread);
	thread->id = id;
	thread->facts = read_facts(history->store, id);
	return thread;
}

static struct thread_history *find_thread(struct history *history, int64_t id)
{
	if (history->last_used && history->last_used->id == id)
		return history->last_used;
	if (history->source.bytes > CACHED_BYTES_MAX)
		forget(history);
	history->last_used =
		key_map_get(&history->threads, (uint64_t)id) ?: add_thread(history, id);
	return history->last_used;
}

struct thread_facts history_facts(struct history *history, int64_t thread)
{
	const struct thread_history *const found = find_thread(history, thread);

	return found ? found->facts : (struct thread_facts){ 0 };
}

struct thread_memory *history_memory(struct history *history, int64_t thread)
{
	struct thread_history *const found = find_thread(history, thread);

	return found ? &found->memory : NULL;
}

static const struct span *find_span(struct history *history, int64_t id, enum series_kind kind,
				    int64_t time)
{
	struct thread_history *const thread =
		history->has_series[kind] ? find_thread(history, id) : NULL;

	return thread ? series_before(&thread->series[kind], &history->source, kind, id, time)
		      : NULL;
}

bool history_before(struct history *history, int64_t thread, enum series_kind kind, int64_t time,
		    struct span *span)
{
	const struct span *const found = find_span(history, thread, kind, time);

	if (found)
		*span = *found;
	return found;
}

bool history_during(struct history *history, int64_t thread, enum series_kind kind, int64_t *start,
		    int64_t end, struct span *span)
{
	const struct span *const found = find_span(history, thread, kind, end);

	if (!found)
		return false;
	if (found->end < end) {
		*start = MAX(*start, found->end);
		return false;
	}
	*start = MAX(*start, found->start);
	*span = *found;
	return true;
}
