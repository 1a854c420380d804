#include "correlate/conditions.h"

void conditions_put_affinity(struct store *store, struct ids *ids,
			     const struct record_affinity *affinity)
{
	const int64_t thread_id = ids_row(ids, ROW_THREAD, affinity->thread);

	store_run(store, "INSERT OR REPLACE INTO thread_affinity VALUES (?, max(?, 0), ?, ?)",
		  CELLS(INTEGER(thread_id), INTEGER(store_time(store, affinity->time)),
			INTEGER(affinity->cpu_count), TEXT(affinity->cpus)));
}

void conditions_put_stall(struct store *store, struct ids *ids,
			  const struct record_memory_stall *stall)
{
	const int64_t thread_id = ids_row(ids, ROW_THREAD, stall->thread);
	const int64_t start = MAX(store_time(store, stall->start), 0);
	const int64_t end = store_time(store, stall->start + stall->duration);

	if (end > start)
		store_run(store,
			  "INSERT INTO memory_stall VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
			  " SET duration_ns = max(duration_ns, excluded.duration_ns)",
			  CELLS(INTEGER(thread_id), INTEGER(start), INTEGER(end - start),
				INTEGER(stall->kind)));
}

void conditions_finish(struct store *store, int64_t end)
{
	store_run(store, "DELETE FROM memory_stall WHERE start_ns >= ?", CELLS(INTEGER(end)));
	store_run(store,
		  "UPDATE memory_stall SET duration_ns = ?1 - start_ns"
		  " WHERE start_ns + duration_ns > ?1",
		  CELLS(INTEGER(end)));
}
