#include "userspace/report/launch_parts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/gpu_events.h"
#include "correlate/hash.h"
#include "userspace/report/statistics.h"

#define FIRST_CAPACITY 4

enum launch_part {
	LAUNCH_WHOLE,
	LAUNCH_CALL,
	LAUNCH_QUEUE,
	LAUNCH_RUN,
	LAUNCH_PARTS,
};

struct key {
	int64_t name;
	int64_t call_name;
	int64_t process;
	int64_t thread;
};

struct times {
	int64_t *ns;
	size_t count;
	size_t capacity;
};

/* A row of the report. Its key has interned names, and no owner without --per-thread. */
struct row {
	struct key key;
	struct times parts[LAUNCH_PARTS];
};

/* Launches that are alike in the trace. */
struct source {
	struct key key;
	struct row *row; /* NULL if their thread is not chosen */
};

struct grouping {
	struct store store;
	const struct table_options *options;
	bool has_all_threads;
	struct key_map sources;
	struct key_map rows;
};

static const char table_sql[] =
	"CREATE TEMP TABLE launch_part (name_id, call_name_id, process_id, thread_id, whole_spread,"
	" call_spread, queue_spread, run_spread)";

/* Values start with their key. Keys whose hashes collide take the numbers that follow. */
static void *find_or_add(struct grouping *grouping, struct key_map *map, const struct key *key,
			 size_t size)
{
	uint64_t hash = hash_bytes(key, sizeof(*key));
	struct key *value;

	for (; (value = key_map_get(map, hash)); hash++) {
		if (memcmp(value, key, sizeof(*key)) == 0)
			return value;
	}
	value = key_map_put_new(map, hash, size);
	if (value)
		*value = *key;
	else
		store_fail(&grouping->store, -ENOMEM);
	return value;
}

static int64_t intern(struct store *store, int64_t name, bool as_base_name)
{
	char *const text = store_string(store, name);
	const int64_t id =
		store_query(store, "SELECT ifnull(intern(iif(?2, base_name(?1), ?1)), -1)",
			    CELLS(TEXT(text), INTEGER(as_base_name)));

	free(text);
	return id;
}

static struct row *row_for(struct grouping *grouping, const struct key *source)
{
	struct store *const store = &grouping->store;
	const bool per_thread = grouping->options->per_thread;

	if (!grouping->has_all_threads &&
	    !store_query(store, "SELECT ? IN chosen_threads", CELLS(INTEGER(source->thread))))
		return NULL;

	const struct key key = { intern(store, source->name, grouping->options->base_names),
				 intern(store, source->call_name, false),
				 per_thread ? source->process : 0,
				 per_thread ? source->thread : 0 };

	return find_or_add(grouping, &grouping->rows, &key, sizeof(struct row));
}

static void add_time(struct store *store, struct times *times, int64_t ns)
{
	if (times->count == times->capacity) {
		const size_t capacity = MAX(2 * times->capacity, FIRST_CAPACITY);
		int64_t *const grown = reallocarray(times->ns, capacity, sizeof(*grown));

		if (!grown) {
			store_fail(store, -ENOMEM);
			return;
		}
		times->ns = grown;
		times->capacity = capacity;
	}
	times->ns[times->count++] = ns;
}

static void take_launch(void *context, const struct launch_event *launch)
{
	struct grouping *const grouping = context;
	struct store *const store = &grouping->store;
	const struct key key = { launch->name, launch->call_name, launch->process, launch->thread };
	const size_t known = grouping->sources.count;
	struct source *const source =
		launch->is_kernel ? find_or_add(grouping, &grouping->sources, &key, sizeof(*source))
				  : NULL;

	if (source && grouping->sources.count > known)
		source->row = row_for(grouping, &key);
	if (!source || !source->row)
		return;

	struct times *const parts = source->row->parts;
	const struct period call = launch->call;
	const struct period run = launch->run;

	add_time(store, &parts[LAUNCH_WHOLE], MAX(call.end, run.end) - call.start);
	add_time(store, &parts[LAUNCH_CALL], call.end - call.start);
	add_time(store, &parts[LAUNCH_RUN], run.end - run.start);
	if (run.start > call.end)
		add_time(store, &parts[LAUNCH_QUEUE], run.start - call.end);
}

/* It also frees the row. */
static bool write_row(void *value, void *context)
{
	struct row *const row = value;
	struct store *const store = context;
	char *spreads[LAUNCH_PARTS] = { 0 };

	for (enum launch_part part = 0; part < LAUNCH_PARTS; part++) {
		const struct times *const times = &row->parts[part];

		if (times->count && !store->error)
			store_fail(store,
				   statistics_spread(times->ns, times->count, &spreads[part]));
		free(times->ns);
	}
	store_run(store, "INSERT INTO launch_part VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		  CELLS(INTEGER(row->key.name), INTEGER(row->key.call_name),
			NONZERO(row->key.process), NONZERO(row->key.thread),
			TEXT(spreads[LAUNCH_WHOLE]), TEXT(spreads[LAUNCH_CALL]),
			TEXT(spreads[LAUNCH_QUEUE]), TEXT(spreads[LAUNCH_RUN])));
	for (enum launch_part part = 0; part < LAUNCH_PARTS; part++)
		free(spreads[part]);
	free(row);
	return false;
}

int launch_parts_prepare(struct reader *reader, const struct table_options *options)
{
	struct grouping grouping = {
		.store.db = reader_database(reader),
		.options = options,
		.has_all_threads = filter_has_all_threads(reader_filter(reader)),
	};

	store_script(&grouping.store, table_sql);
	gpu_events_visit_launches(&grouping.store, reader_period(reader), take_launch, &grouping);
	key_map_filter(&grouping.rows, write_row, &grouping.store);
	key_map_clear(&grouping.rows, NULL);
	key_map_clear(&grouping.sources, free);
	store_release(&grouping.store);
	return reader_check(reader, grouping.store.error);
}
