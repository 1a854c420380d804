#include "correlate/projection.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/gpu_events.h"
#include "correlate/launch_index.h"
#include "correlate/summary.h"

struct thread {
	int64_t id;
	struct process *process; /* NULL if it is not known */
	struct launch_index launches;
};

struct process {
	struct launch_index *launches; /* `merged`, or those of the only thread that has any */
	struct launch_index merged;
};

struct projection {
	struct store store;
	struct key_map threads;
	struct key_map processes;
	struct thread *last_used;
	struct summary own_work;
	struct summary process_work;
};

/* clang-format off */
static const char tables_sql[] =
	"CREATE TEMP TABLE projected (of_process, thread_id, name_id, domain_id, is_start_end, ops,"
	"  gpu_ns, count, total_ns, max_ns, min_ns, sum_squares, durations);"
	"CREATE TEMP VIEW range_work AS"
	"  SELECT t.process_id, thread_id, n.text AS name, d.text AS domain,"
	"    iif(is_start_end, 'start-end', 'push-pop') AS style, of_process, count, ops, gpu_ns,"
	"    total_ns AS projected_ns, durations"
	"  FROM projected LEFT JOIN thread t ON t.id = thread_id"
	"  LEFT JOIN string n ON n.id = name_id LEFT JOIN string d ON d.id = domain_id";
/* clang-format on */

static const struct summary_table own_table = {
	"INSERT INTO projected VALUES (0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	.key_count = 4,
	.sum_count = 2,
	.has_durations = true,
};

static const struct summary_table process_table = {
	"INSERT INTO projected VALUES (1, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL)",
	.key_count = 4,
	.sum_count = 2,
};

static void *add(struct projection *projection, struct key_map *map, int64_t id, size_t size)
{
	void *const value = key_map_put_new(map, (uint64_t)id, size);

	if (!value)
		store_fail(&projection->store, -ENOMEM);
	return value;
}

static struct thread *add_thread(struct projection *projection, int64_t id)
{
	struct key_map *const processes = &projection->processes;
	struct thread *const thread = add(projection, &projection->threads, id, sizeof(*thread));
	const int64_t process =
		store_query(&projection->store, "SELECT process_id FROM thread WHERE id = ?",
			    CELLS(INTEGER(id)));

	if (thread)
		thread->id = id;
	if (thread && process)
		thread->process =
			key_map_get(processes, (uint64_t)process)
				?: add(projection, processes, process, sizeof(struct process));
	return thread;
}

/* NULL for no thread, and after a failure. */
static struct thread *find_thread(struct projection *projection, int64_t id)
{
	if (!id)
		return NULL;
	if (!projection->last_used || projection->last_used->id != id)
		projection->last_used = key_map_get(&projection->threads, (uint64_t)id)
						?: add_thread(projection, id);
	return projection->last_used;
}

static void take_launch(void *context, const struct launch_event *launch)
{
	struct projection *const projection = context;
	struct thread *const thread = find_thread(projection, launch->thread);

	if (thread && !launch_index_add(&thread->launches, launch->call.start, launch->run))
		store_fail(&projection->store, -ENOMEM);
}

static bool share_with_process(struct process *process, struct launch_index *launches)
{
	struct launch_index *const earlier = process->launches;

	process->launches = earlier ? &process->merged : launches;
	return !earlier ||
	       ((earlier == &process->merged || launch_index_add_all(&process->merged, earlier)) &&
		launch_index_add_all(&process->merged, launches));
}

static bool finish_thread(void *value, void *store)
{
	struct thread *const thread = value;

	if (thread->launches.count &&
	    (!launch_index_finish(&thread->launches) ||
	     (thread->process && !share_with_process(thread->process, &thread->launches))))
		store_fail(store, -ENOMEM);
	return true;
}

static bool finish_process(void *value, void *store)
{
	struct process *const process = value;

	if (!launch_index_finish(&process->merged))
		store_fail(store, -ENOMEM);
	return true;
}

static void add_work(struct summary *summary, const struct range_event *range,
		     const struct gpu_work *work)
{
	if (work->ops)
		summary_add(summary, &(struct summary_event){
					     .keys = { range->thread, range->name, range->domain,
						       range->is_start_end },
					     .ns = work->span.end - work->span.start,
					     .sums = { work->ops, (int64_t)work->gpu_ns },
				     });
}

static void take_range(void *context, const struct range_event *range)
{
	struct projection *const projection = context;
	struct thread *const thread = find_thread(projection, range->thread);

	if (!thread)
		return;

	struct launch_index *const all = thread->process ? thread->process->launches : NULL;
	struct gpu_work work = launch_index_sum(&thread->launches, range->time);

	/* A range that is handed to another thread has no thread of its own. */
	if (!range->ends_on_other_thread)
		add_work(&projection->own_work, range, &work);
	if (all && all != &thread->launches)
		work = launch_index_sum(all, range->time);
	if (all)
		add_work(&projection->process_work, range, &work);
}

static void free_thread(void *value)
{
	struct thread *const thread = value;

	launch_index_release(&thread->launches);
	free(thread);
}

static void free_process(void *value)
{
	struct process *const process = value;

	launch_index_release(&process->merged);
	free(process);
}

int projection_write(sqlite3 *db, struct period window)
{
	struct projection projection = {
		.store.db = db,
		.own_work = { &projection.store, &own_table },
		.process_work = { &projection.store, &process_table },
	};
	struct store *const store = &projection.store;

	store_script(store, tables_sql);
	if (store_query(store, "SELECT 1 FROM nvtx_range", NULL, 0))
		gpu_events_visit_launches(store, window, take_launch, &projection);
	key_map_filter(&projection.threads, finish_thread, store);
	key_map_filter(&projection.processes, finish_process, store);
	if (projection.threads.count)
		gpu_events_visit_ranges(store, take_range, &projection);
	summary_flush(&projection.own_work);
	summary_flush(&projection.process_work);
	key_map_clear(&projection.threads, free_thread);
	key_map_clear(&projection.processes, free_process);
	store_release(store);
	return store->error;
}
