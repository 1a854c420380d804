/*
 * One pass in time order over each owner's events. Ranges take slots in the order in which they
 * open, and a launch is added to the last slot taken. So when a range closes, its work is what lies
 * in its own slot and all later ones, which a Fenwick tree sums up in log n steps.
 */
#include "userspace/report/projection.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/report/common.h"

/* All zero is none. Sums wrap, since a damaged trace may hold any number. */
struct work {
	uint64_t ops;
	uint64_t gpu_ns;
	int64_t first_start;
	int64_t last_end;
};

/* Slots and range ids both count from 1. */
struct sweep {
	struct reader *reader;
	sqlite3_stmt *insert;
	uint32_t slots_taken;
	uint32_t *slot_of_range;
	struct work *tree;
};

/* Events of one instant come in this order, so a range includes its start and not its end. */
enum event {
	EVENT_OPEN,
	EVENT_CLOSE,
	EVENT_LAUNCH
};

enum field {
	FIELD_EVENT,
	FIELD_RANGE_OR_START,
	FIELD_END
};

static const struct scope {
	const char *table;
	const char *owner;
	const char *ranges;
} scopes[] = {
	/* A range that is handed to another thread has no thread of its own. */
	{ "thread_work", "thread_id", "ifnull(end_thread_id, thread_id) = thread_id" },
	{ "process_work", "process_id", "process_id NOT NULL" },
};

/* clang-format off */
static const char chosen_sql[] =
	"CREATE TEMP TABLE chosen_range (range_id INTEGER PRIMARY KEY, process_id, thread_id,"
	"  end_thread_id, start_ns, end_ns, name_id, domain, style)";

static const char choose_sql[] =
	"INSERT INTO chosen_range SELECT NULL, process_id, thread_id, end_thread_id, start_ns,"
	"  end_ns, intern(name), domain, style FROM nvtx_ranges"
	" WHERE EXISTS (SELECT 1 FROM gpu_ops) AND" SQL_IS_CHOSEN;

#define SQL_WORK_TABLE \
	"CREATE TEMP TABLE %s (range_id INTEGER PRIMARY KEY, ops, gpu_ns, projected_ns)"

/* Takes the owner, the condition on ranges and the owner again. */
#define SQL_EVENTS \
	"WITH span AS NOT MATERIALIZED (" \
	"  SELECT %s AS owner, range_id, start_ns, end_ns FROM chosen_range" \
	"  WHERE end_ns >= start_ns AND %s" \
	"), event (owner, time, kind, first, second) AS (" \
	"  SELECT owner, start_ns, 0, range_id, NULL FROM span" \
	"  UNION ALL SELECT owner, end_ns, 1, range_id, NULL FROM span" \
	"  UNION ALL SELECT call.%s, call.start_ns, 2, op.start_ns, op.end_ns" \
	"  FROM" SQL_LAUNCHES "WHERE :all_time OR in_window(call.start_ns, call.start_ns)" \
	") SELECT kind, first, second FROM (SELECT * FROM event" SQL_UNMERGED ")" \
	"ORDER BY owner, time, kind"
/* clang-format on */

static void work_add(struct work *sum, const struct work *part)
{
	if (!part->ops)
		return;
	sum->first_start = sum->ops ? MIN(sum->first_start, part->first_start) : part->first_start;
	sum->last_end = sum->ops ? MAX(sum->last_end, part->last_end) : part->last_end;
	sum->ops += part->ops;
	sum->gpu_ns += part->gpu_ns;
}

static size_t lowest_bit(size_t number)
{
	return number & -number;
}

static void add_launch(struct sweep *sweep, int64_t start, int64_t end)
{
	const struct work work = { 1, (uint64_t)end - (uint64_t)start, start, end };

	for (size_t slot = sweep->slots_taken; slot; slot -= lowest_bit(slot))
		work_add(&sweep->tree[slot], &work);
}

static int store_work(struct sweep *sweep, int64_t range_id)
{
	struct work work = { 0 };

	for (size_t slot = sweep->slot_of_range[range_id]; slot && slot <= sweep->slots_taken;
	     slot += lowest_bit(slot))
		work_add(&work, &sweep->tree[slot]);
	if (!work.ops)
		return 0;

	const int64_t row[] = { range_id, (int64_t)work.ops, (int64_t)work.gpu_ns,
				(int64_t)((uint64_t)work.last_end - (uint64_t)work.first_start) };

	return reader_insert(sweep->reader, sweep->insert, row, ARRAY_SIZE(row));
}

static int take_event(struct sweep *sweep, sqlite3_stmt *event)
{
	const int64_t first = sqlite3_column_int64(event, FIELD_RANGE_OR_START);

	switch (sqlite3_column_int(event, FIELD_EVENT)) {
	case EVENT_OPEN:
		sweep->slot_of_range[first] = ++sweep->slots_taken;
		return 0;
	case EVENT_CLOSE:
		return store_work(sweep, first);
	default:
		add_launch(sweep, first, sqlite3_column_int64(event, FIELD_END));
		return 0;
	}
}

static int take_events(struct sweep *sweep, const struct scope *scope)
{
	sqlite3_stmt *const events = reader_prepare(sweep->reader, SQL_EVENTS, scope->owner,
						    scope->ranges, scope->owner);
	int result = events ? 0 : -EINVAL;

	while (!result && (result = reader_step(sweep->reader, events)) > 0)
		result = take_event(sweep, events);
	sqlite3_finalize(events);
	return result;
}

static int project(struct reader *reader, const struct scope *scope, uint32_t range_count)
{
	struct sweep sweep = {
		.reader = reader,
		.insert =
			reader_prepare(reader, "INSERT INTO %s VALUES (?, ?, ?, ?)", scope->table),
		.slot_of_range = calloc((size_t)range_count + 1, sizeof(*sweep.slot_of_range)),
		.tree = calloc((size_t)range_count + 1, sizeof(*sweep.tree)),
	};
	int err = sweep.insert ? -ENOMEM : -EINVAL;

	if (sweep.insert && sweep.slot_of_range && sweep.tree)
		err = take_events(&sweep, scope);
	else if (sweep.insert)
		message_error("out of memory; narrow the query with --pid or --time");
	sqlite3_finalize(sweep.insert);
	free(sweep.slot_of_range);
	free(sweep.tree);
	return err;
}

static int choose_ranges(struct reader *reader, uint32_t *count)
{
	int result = reader_run(reader, reader_prepare(reader, "%s", chosen_sql));

	if (!result)
		result = reader_run(reader, reader_prepare(reader, "%s", choose_sql));
	if (result)
		return result;

	sqlite3_stmt *const row = reader_prepare(reader, "SELECT count(*) FROM chosen_range");

	result = row ? reader_step(reader, row) : -EINVAL;

	const int64_t found = result > 0 ? sqlite3_column_int64(row, 0) : 0;

	sqlite3_finalize(row);
	*count = (uint32_t)found;
	if (*count == found)
		return MIN(result, 0);
	message_error("there are too many NVTX ranges; narrow the query with --pid or --time");
	return -EOVERFLOW;
}

int projection_prepare(struct reader *reader)
{
	uint32_t range_count = 0;
	int err = choose_ranges(reader, &range_count);

	for (const struct scope *scope = scopes; !err && scope < scopes + ARRAY_SIZE(scopes);
	     scope++) {
		err = reader_run(reader, reader_prepare(reader, SQL_WORK_TABLE, scope->table));
		if (!err && range_count)
			err = project(reader, scope, range_count);
	}
	return err;
}
