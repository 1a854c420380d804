#include "userspace/view/sources.h"

#include "userspace/report/common.h"

/* clang-format off */
#define SQL_OF_THREAD "SELECT thread_id, NULL, NULL, start_ns, end_ns,"
#define SQL_OF_GPU    "SELECT gpu_id, NULL, NULL, start_ns, end_ns,"

#define SQL_IS_IN_TIME " (:all_time OR in_window(start_ns, end_ns)) "

#define SQL_HAS_WAKER " waker_thread_id NOT NULL AND wake_source <> 'hardirq' "
#define SQL_CUT       " 'reaches beyond the recording' "

/* What encloses comes first, and so gets the upper lane. */
#define SQL_NESTED " ORDER BY 1, 2, 3, 4, 5 DESC"

/* This is how the largest tables are stored, so it takes no sort. */
#define SQL_AS_STORED " ORDER BY thread_id, start_ns"

const struct source view_sources[] = {
	{
		"stream", 4,
		"SELECT gpu_id, process_id, stream, start_ns, end_ns, intern(ifnull(name, kind)), 0,"
		"  intern(kind || ifnull(' from ' || source_memory || ' to ' || destination_memory, '')"
		"    || iif(grid_x IS NULL, '', printf(', grid %dx%dx%d, block %dx%dx%d',"
		"      grid_x, grid_y, grid_z, block_x, block_y, block_z))),"
		"  bytes, " SQL_LAUNCHER ","
		"  start_ns - (SELECT c.start_ns FROM cuda_calls AS c WHERE c.call_id = op.call_id), NULL "
		"FROM gpu_ops AS op WHERE" SQL_OP_IS_CHOSEN SQL_NESTED,
	}, {
		/* A row that is mostly busy time sums up many short gaps, and has no place. */
		"idle", 1,
		SQL_OF_GPU " intern(cause), 0, intern(call || ifnull(' on ' || path, '')), idle_ns,"
		"  thread_id, NULL, stack_id "
		"FROM gpu_stalls WHERE" SQL_IS_IN_TIME "AND 2 * idle_ns > end_ns - start_ns"
		"  AND (:all_threads OR waiter_thread_id IN chosen_threads)" SQL_NESTED,
	}, {
		"loss", 1,
		SQL_OF_GPU " intern(code), 0, NULL, NULL, NULL, NULL, NULL "
		"FROM gpu_losses WHERE start_ns NOT NULL AND" SQL_IS_IN_TIME
		"  AND (:all_threads OR process_id IS NULL OR process_id IN"
		"    (SELECT process_id FROM threads WHERE thread_id IN chosen_threads))" SQL_NESTED,
	}, {
		/* A state's stack takes a search, which brief ones are not worth. */
		"state", 1,
		SQL_OF_THREAD " intern(state),"
		"  CASE state WHEN 'running' THEN 0 WHEN 'runnable' THEN 1 WHEN 'blocked' THEN 2"
		"    WHEN 'unknown' THEN 3 ELSE 4 END,"
		"  intern(CASE WHEN unfinished THEN" SQL_CUT "WHEN throttled_ns THEN 'throttled'"
		"    WHEN wake_source = 'hardirq' THEN 'woken by an interrupt'"
		"    WHEN wake_source = 'softirq' THEN 'woken through a softirq' END), cpu,"
		"  iif(" SQL_HAS_WAKER ", waker_thread_id,"
		"    ifnull(behind_thread_id, preempted_by_thread_id)), iif(" SQL_HAS_WAKER ", 0, NULL),"
		"  CASE WHEN end_ns - start_ns >= 80000 AND state <> 'running' THEN stack_id END "
		"FROM nearby_states WHERE" SQL_IS_CHOSEN SQL_AS_STORED,
	}, {
		"range", TRACK_LANES_MAX,
		SQL_OF_THREAD " intern(name), 0,"
		"  intern(iif(unfinished, ifnull('domain ' || domain || '; ', '') ||" SQL_CUT ","
		"    'domain ' || domain)), NULL, NULL, NULL, NULL FROM ("
		"  SELECT thread_id, start_ns, end_ns, name, domain, unfinished FROM nvtx_ranges"
		"  UNION ALL SELECT thread_id, time_ns, time_ns, name, domain, 0 FROM nvtx_marks"
		") WHERE" SQL_IS_CHOSEN SQL_NESTED,
	}, {
		/* The + keeps SQLite from fetching every row through the index of threads. */
		"cuda", 3,
		"SELECT +thread_id, NULL, NULL, start_ns, end_ns, intern(name), 0, intern(api), ret,"
		"  NULL, NULL, stack_id "
		"FROM cuda_calls WHERE" SQL_IS_CHOSEN SQL_NESTED,
	}, {
		"call", 3,
		SQL_OF_THREAD " intern(ifnull(function, name)), 0,"
		"  intern(name || ifnull(' on ' || path, '')"
		"    || CASE WHEN failed THEN ifnull(': ' || errno_name(-ret), '')"
		"      WHEN unfinished THEN ', which ' ||" SQL_CUT "ELSE '' END),"
		"  ret, NULL, NULL, stack_id "
		"FROM nearby_syscalls WHERE" SQL_IS_CHOSEN SQL_AS_STORED,
	}, {
		"memory", 1,
		SQL_OF_THREAD " intern(name), 0, intern(path), NULL, NULL, NULL, NULL FROM ("
		"  SELECT thread_id, start_ns, end_ns, 'major fault' AS name, path FROM major_faults"
		"  UNION ALL SELECT thread_id, start_ns, end_ns, kind, NULL FROM memory_stalls"
		") WHERE" SQL_IS_CHOSEN SQL_NESTED,
	}, {
		"sample", 1,
		SQL_OF_THREAD " intern(place_name(stack_place(stack_id, NULL, -1))), 0, NULL, cpu,"
		"  NULL, NULL, stack_id "
		"FROM (SELECT *, time_ns AS start_ns, time_ns AS end_ns FROM samples) "
		"WHERE" SQL_IS_CHOSEN SQL_NESTED,
	}, {
		/* Its owner is a host's name. */
		"cpu", 1,
		"WITH runner AS MATERIALIZED ("
		"  SELECT thread_id, intern(host) AS host, intern(ifnull(t.comm, '?')) AS name"
		"  FROM threads AS t LEFT JOIN processes USING (process_id)"
		"  WHERE thread_id IN chosen_threads"
		") SELECT host, NULL, cpu, start_ns, end_ns, name, 0, NULL, NULL, thread_id, NULL, NULL "
		"FROM runner CROSS JOIN nearby_states USING (thread_id) "
		"WHERE state = 'running' AND cpu NOT NULL AND" SQL_IS_IN_TIME "ORDER BY 1, 3, 4",
	},
	{ 0 },
};
/* clang-format on */
