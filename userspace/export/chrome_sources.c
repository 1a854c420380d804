#include "userspace/export/chrome_sources.h"

#include "correlate/macros.h"
#include "userspace/report/common.h"

/* clang-format off */

/* A thread's tracks, from the top. */
#define TRACK_STATE    "0"
#define TRACK_NVTX     "1"
#define TRACK_CUDA     "2"
#define TRACK_OS       "3"
#define TRACK_MEMORY   "4"
#define TRACK_OVERHEAD "5"

#define SQL_TID(thread, track) \
	" :first_tid + " thread " * " AS_TEXT(CHROME_THREAD_TRACKS) " + " track " "
#define SQL_GPU_PID " :own_pid + 1 + gpu_id "

/* The columns from SLICE_PID to SLICE_END. */
#define SQL_ON_THREAD(track, title) \
	"SELECT process_id," SQL_TID("thread_id", track) ", thread_id, '" title "', start_ns, end_ns,"
#define SQL_ON_GPU(title) "SELECT" SQL_GPU_PID ", NULL, NULL, " title ", start_ns, end_ns,"

#define SQL_NO_FLOW " NULL, NULL, NULL, NULL,"
#define SQL_BY_THREAD " ORDER BY thread_id, start_ns, end_ns DESC"
#define SQL_UNFINISHED " nullif(unfinished, 0) AS unfinished "

/* Where two slices meet, readers differ on which has the instant. This one is plainly inside. */
#define SQL_INSIDE(start, end) " max(" start ", :from) + (window_ns(max(" start ", 0), " end ") > 1) "

#define SQL_THREAD_NAME(thread) \
	"(SELECT ifnull(comm, 'thread') || ifnull(':' || label, '') || ifnull(' ' || tid, '')" \
	"  FROM threads AS named WHERE named.thread_id = " thread ")"
#define SQL_PROCESS_NAME "ifnull(comm, 'process') || ifnull(' ' || pid, '')"
#define SQL_HOST "coalesce(host, (SELECT value FROM meta WHERE key = 'host'))"
#define SQL_DURATION "(SELECT value FROM meta WHERE key = 'duration_ns')"

const char chrome_setup_sql[] =
	"CREATE TEMP TABLE displaced_call (call_id INTEGER PRIMARY KEY, tid INTEGER)";

const char chrome_numbers_sql[] =
	"SELECT own, first, first + (threads + 1) * " AS_TEXT(CHROME_THREAD_TRACKS) " FROM ("
	"  SELECT own, own + 2 + gpus AS first, threads FROM (SELECT"
	"    (SELECT ifnull(max(process_id), 0) + 1 FROM processes) AS own,"
	"    (SELECT ifnull(max(gpu_id), 0) FROM gpus) AS gpus,"
	"    (SELECT ifnull(max(thread_id), 0) FROM threads) AS threads))";

const char chrome_processes_sql[] =
	"SELECT pid, name, row_number() OVER (ORDER BY part, rank, pid) FROM ("
	"  SELECT :own_pid AS pid, 'gtrace' AS name, 0 AS part, NULL AS rank"
	"  WHERE EXISTS (SELECT 1 FROM diagnostics WHERE severity <> 'info')"
	"  UNION ALL"
	"  SELECT" SQL_GPU_PID ","
	"    'GPU ' || gpu_id || ifnull(', ' || name, '') || ifnull(' on ' || " SQL_HOST ", ''), 1, NULL"
	"  FROM gpus"
	"  UNION ALL"
	"  SELECT process_id, ifnull('rank ' || rank || ': ', '') || " SQL_PROCESS_NAME
	"    || ifnull(' on ' || " SQL_HOST ", ''), 2, rank"
	"  FROM processes WHERE process_id IN"
	"    (SELECT process_id FROM threads WHERE traced AND thread_id IN chosen_threads))";

const char chrome_thread_sql[] = "SELECT " SQL_THREAD_NAME(":thread");

/* One that has no times concerns the whole recording. No choice of threads hides it. */
static const char warnings_sql[] =
	"SELECT :own_pid, NULL, NULL, code, start_ns, end_ns, 'warning', code, NULL," SQL_NO_FLOW
	"  message, count, pid FROM ("
	"  SELECT code, message, count, pid, ifnull(start_ns, 0) AS start_ns,"
	"    iif(start_ns IS NULL, " SQL_DURATION ", nullif(end_ns, start_ns)) AS end_ns"
	"  FROM diagnostics WHERE severity <> 'info'"
	") WHERE in_window(start_ns, ifnull(end_ns, start_ns)) ORDER BY code, start_ns, end_ns DESC";

/*
 * A wake-up is on the wait that it ended, and leads to the state after that. A task can wake its
 * parent just after its own last event.
 */
static const char states_sql[] =
	SQL_ON_THREAD(TRACK_STATE, "state") " 'state', state, stack_id,"
	"  iif(waker_ns >= max(waker_start_ns, :from) AND woken_ns + 1 < min(life_end_ns, :to),"
	"    waker_process_id, NULL)," SQL_TID("waker_thread_id", TRACK_STATE) ","
	"  waker_ns, woken_ns + 1, cpu, wake_source," SQL_THREAD_NAME("waker_thread_id") " AS waker,"
	   SQL_THREAD_NAME("preempted_by_thread_id") " AS preempted_by,"
	   SQL_THREAD_NAME("behind_thread_id") " AS behind, throttled_ns," SQL_UNFINISHED
	"FROM ("
	"  SELECT s.*, w.process_id AS waker_process_id, w.start_ns AS waker_start_ns,"
	"    min(woken_ns, w.end_ns - 1) AS waker_ns, t.end_ns AS life_end_ns"
	"  FROM ("
	"    SELECT thread_id, process_id, start_ns, end_ns, state, cpu, waker_thread_id, wake_source,"
	"      preempted_by_thread_id, behind_thread_id, throttled_ns, unfinished,"
	"      iif(state = 'running', NULL, stack_id) AS stack_id,"
	"      iif(state = 'runnable', start_ns, end_ns) AS woken_ns"
	"    FROM thread_states WHERE" SQL_IS_CHOSEN
	"  ) AS s LEFT JOIN threads AS t ON t.thread_id = s.thread_id"
	"  LEFT JOIN threads AS w ON w.thread_id = waker_thread_id AND w.traced"
	"    AND waker_thread_id IN chosen_threads"
	") ORDER BY thread_id, start_ns";

static const char nvtx_sql[] =
	SQL_ON_THREAD(TRACK_NVTX, "NVTX") " category, name, NULL," SQL_NO_FLOW " domain," SQL_UNFINISHED
	"FROM ("
	"  SELECT process_id, thread_id, start_ns, end_ns, 'nvtx' AS category, name, domain, unfinished,"
	"    depth FROM nvtx_ranges WHERE" SQL_IS_CHOSEN
	"  UNION ALL"
	"  SELECT process_id, thread_id, time_ns, NULL, 'mark', name, domain, NULL, NULL FROM nvtx_marks"
	"  WHERE in_window(time_ns, time_ns) AND thread_id IN chosen_threads"
	")" SQL_BY_THREAD ", depth";

static const char cuda_sql[] =
	SQL_ON_THREAD(TRACK_CUDA, "CUDA") " 'cuda', name, stack_id," SQL_NO_FLOW
	"  call_id, api, correlation_id, ret "
	"FROM cuda_calls WHERE" SQL_IS_CHOSEN SQL_BY_THREAD ", api DESC";

static const char os_sql[] =
	SQL_ON_THREAD(TRACK_OS, "OS runtime") " 'osrt', coalesce(function, name), stack_id," SQL_NO_FLOW
	"  name AS syscall, ret, iif(failed, errno_name(-ret), NULL) AS error, path,"
	"  iif(futex IS NULL, NULL, printf('%#x', futex)) AS futex," SQL_UNFINISHED
	"FROM syscalls WHERE" SQL_IS_CHOSEN SQL_BY_THREAD;

static const char memory_sql[] =
	SQL_ON_THREAD(TRACK_MEMORY, "memory") " 'memory', name, NULL," SQL_NO_FLOW " path FROM ("
	"  SELECT process_id, thread_id, start_ns, end_ns, kind AS name, NULL AS path"
	"  FROM memory_stalls"
	"  UNION ALL"
	"  SELECT process_id, thread_id, start_ns, end_ns, 'major fault', path FROM major_faults"
	") WHERE" SQL_IS_CHOSEN SQL_BY_THREAD;

static const char overheads_sql[] =
	SQL_ON_THREAD(TRACK_OVERHEAD, "profiler overhead") " 'overhead', name, NULL, NULL, NULL, NULL, NULL "
	"FROM gpu_overheads WHERE in_window(start_ns, end_ns)"
	"  AND ifnull(thread_id IN chosen_threads, process_id IN chosen_processes) "
	"ORDER BY process_id, thread_id, start_ns, end_ns DESC";

/* Missing work is not idle time. */
static const char losses_sql[] =
	SQL_ON_GPU("'losses'") " 'loss', 'work may be missing', NULL," SQL_NO_FLOW " code, pid FROM ("
	"  SELECT DISTINCT gpu_id, code, pid, ifnull(start_ns, 0) AS start_ns,"
	"    ifnull(end_ns, " SQL_DURATION ") AS end_ns"
	"  FROM gpu_losses"
	") WHERE in_window(start_ns, end_ns) ORDER BY gpu_id, start_ns, end_ns DESC";

/*
 * The rows of one gap all span it, so they make one slice, named after the largest cause. Short
 * gaps share rows, which span busy time too, and so have a track of their own.
 */
static const char stalls_sql[] =
	"WITH cause AS ("
	"  SELECT gpu_id, start_ns, end_ns, cause, root_cause, thread_id, call, path, stack_id,"
	"    max(idle_ns), sum(idle_ns) AS ns,"
	"    sum(idle_ns * (:all_threads OR waiter_thread_id IN chosen_threads)) AS chosen_ns"
	"  FROM gpu_stalls WHERE in_window(start_ns, end_ns) GROUP BY gpu_id, start_ns, end_ns, cause"
	"  ORDER BY gpu_id, start_ns, end_ns, ns DESC LIMIT -1"
	"), gap AS ("
	"  SELECT *, max(ns), sum(ns) AS idle_ns, sum(ns) < end_ns - start_ns AS is_summed,"
	"    group_concat(printf('%s %.3f ms', cause, ns / 1e6), ', ') AS causes"
	"  FROM cause GROUP BY gpu_id, start_ns, end_ns HAVING sum(chosen_ns)"
	")"
	SQL_ON_GPU("iif(is_summed, 'short stalls, summed', 'stalls')")
	"  'stall', cause, stack_id," SQL_NO_FLOW " idle_ns, causes,"
	"  nullif(root_cause, cause) AS root_cause," SQL_THREAD_NAME("gap.thread_id") " AS culprit,"
	"  call, path "
	"FROM gap ORDER BY gpu_id, is_summed, start_ns, end_ns DESC";

/* Long names are looked up after the sort, which then has less to move. */
static const char ops_sql[] =
	SQL_ON_GPU("(SELECT 'stream ' || ifnull(stream, '?') || ', '"
		   "    || ifnull('rank ' || rank, " SQL_PROCESS_NAME ")"
		   "  FROM processes WHERE process_id = op.process_id)")
	"  kind, interned(name_id), NULL, iif(launch_ns <= arrival_ns, launch_pid, NULL),"
	"  launch_tid, launch_ns, arrival_ns, call_id, correlation_id, bytes, source_memory,"
	"  destination_memory, grid, block, registers, static_shared_bytes, dynamic_shared_bytes,"
	"  graph_id, graph_node_id "
	"FROM ("
	"  SELECT gpu_id, op.process_id, stream, op.start_ns, op.end_ns, kind,"
	"    intern(op.name) AS name_id, c.process_id AS launch_pid,"
	"    ifnull(d.tid," SQL_TID("c.thread_id", TRACK_CUDA) ") AS launch_tid,"
	"    iif(in_window(c.start_ns, c.end_ns)," SQL_INSIDE("c.start_ns", "c.end_ns") ", NULL)"
	"      AS launch_ns," SQL_INSIDE("op.start_ns", "op.end_ns") "AS arrival_ns,"
	"    op.call_id, correlation_id, bytes, source_memory, destination_memory,"
	"    grid_x || ' x ' || grid_y || ' x ' || grid_z AS grid,"
	"    block_x || ' x ' || block_y || ' x ' || block_z AS block, registers,"
	"    static_shared_bytes, dynamic_shared_bytes, graph_id, graph_node_id"
	"  FROM (SELECT * FROM gpu_ops AS op WHERE" SQL_OP_IS_CHOSEN ") AS op"
	"  LEFT JOIN cuda_calls AS c ON c.call_id = op.call_id"
	"  LEFT JOIN displaced_call AS d ON d.call_id = op.call_id"
	"  ORDER BY gpu_id, op.process_id, stream, op.start_ns, op.end_ns DESC LIMIT -1"
	") AS op";

/* clang-format on */

const struct chrome_source chrome_sources[] = {
	{ .sql = warnings_sql, .nests = true },
	{ .sql = states_sql, .flow = "wake-up" },
	{ .sql = nvtx_sql, .nests = true },
	{ .sql = cuda_sql,
	  .nests = true,
	  .displaced_sql = "INSERT OR REPLACE INTO displaced_call VALUES (?, ?)" },
	{ .sql = os_sql, .nests = true },
	{ .sql = memory_sql, .nests = true },
	{ .sql = overheads_sql, .nests = true },
	{ .sql = losses_sql, .nests = true },
	{ .sql = stalls_sql },
	{ .sql = ops_sql, .flow = "launch" },
	{ 0 },
};
