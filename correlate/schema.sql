-- The timeline. The views, named in the plural, are the public interface and docs/schema.md
-- describes them. The tables are private: they hold durations and small codes to stay compact.
-- The codes are those of records.h. The large tables are filled by btree_writer.c, which knows
-- nothing of SQL: their keys come first, and a new column or index needs its writer, and columns.h,
-- to follow. A new table or column also needs its entry in merge/tables.c.

CREATE TABLE property (key TEXT PRIMARY KEY, value) WITHOUT ROWID;

CREATE TABLE string (id INTEGER PRIMARY KEY, text TEXT NOT NULL);

CREATE TABLE process (
	id INTEGER PRIMARY KEY, pid INTEGER, ppid INTEGER, comm TEXT,
	start_ns INTEGER, end_ns INTEGER, unfinished INTEGER, exit_status INTEGER,
	host TEXT, rank INTEGER, traced INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE thread (
	id INTEGER PRIMARY KEY, process_id INTEGER, tid INTEGER, own_tid INTEGER, comm TEXT,
	start_ns INTEGER, end_ns INTEGER, unfinished INTEGER, traced INTEGER NOT NULL DEFAULT 0,
	label TEXT, creator_id INTEGER, is_kernel INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE thread_total (
	thread_id INTEGER PRIMARY KEY, unknown_ns INTEGER, running_ns INTEGER, runnable_ns INTEGER,
	sleeping_ns INTEGER, blocked_ns INTEGER, stopped_ns INTEGER,
	switches INTEGER, max_runnable_ns INTEGER
);

CREATE TABLE thread_event (thread_id INTEGER, time_ns INTEGER, event TEXT, comm TEXT);

-- `off_cpu_ns` is how long the thread had been off its CPU when the state began.
CREATE TABLE thread_state (
	thread_id INTEGER, start_ns INTEGER, duration_ns INTEGER, state INTEGER, cpu INTEGER,
	waker_id INTEGER, wake_source INTEGER, preempted_by_id INTEGER, off_cpu_ns INTEGER,
	unfinished INTEGER, behind_id INTEGER, throttled_ns INTEGER,
	PRIMARY KEY (thread_id, start_ns)
) WITHOUT ROWID;

CREATE TABLE thread_affinity (
	thread_id INTEGER, time_ns INTEGER, cpu_count INTEGER, cpus TEXT,
	PRIMARY KEY (thread_id, time_ns)
) WITHOUT ROWID;

-- `kind` is 0 for reclaim, 1 for reclaim at a cgroup's limit, 2 for compaction and 3 for the rest.
CREATE TABLE memory_stall (
	thread_id INTEGER, start_ns INTEGER, duration_ns INTEGER, kind INTEGER,
	PRIMARY KEY (thread_id, start_ns)
) WITHOUT ROWID;

-- `tie` orders calls that a coarse clock gives the same start.
CREATE TABLE syscall (
	thread_id INTEGER, start_ns INTEGER, tie INTEGER, duration_ns INTEGER, name_id INTEGER,
	ret INTEGER, failed INTEGER, file_id INTEGER, futex INTEGER, unfinished INTEGER,
	PRIMARY KEY (thread_id, start_ns, tie)
) WITHOUT ROWID;

CREATE TABLE syscall_total (
	thread_id INTEGER, name_id INTEGER, start_ns INTEGER, duration_ns INTEGER, kept INTEGER,
	count INTEGER, errors INTEGER, unfinished INTEGER, total_ns INTEGER, min_ns INTEGER,
	max_ns INTEGER, sum_squares REAL, histogram TEXT, file_id INTEGER, read_bytes INTEGER,
	written_bytes INTEGER
);

CREATE TABLE file (id INTEGER PRIMARY KEY, path TEXT);

CREATE TABLE major_fault (thread_id INTEGER, end_ns INTEGER, waited_ns INTEGER, file_id INTEGER);

-- Stacks are named long after the rows that they belong to are written, so they have a table of
-- their own: a row for a syscall, or with no duration for a wait outside one.
CREATE TABLE wait_stack (
	thread_id INTEGER, start_ns INTEGER, duration_ns INTEGER, stack_id INTEGER,
	function_id INTEGER,
	PRIMARY KEY (thread_id, start_ns)
) WITHOUT ROWID;

CREATE TABLE sample (thread_id INTEGER, time_ns INTEGER, cpu INTEGER, stack_id INTEGER);

-- `frames` is a JSON array of frame ids, innermost first.
CREATE TABLE stack (id INTEGER PRIMARY KEY, frames TEXT);

CREATE TABLE frame (
	id INTEGER PRIMARY KEY, kind INTEGER, function_id INTEGER, module_id INTEGER,
	file_id INTEGER, line INTEGER, address INTEGER, inlined INTEGER
);

CREATE TABLE gpu (
	id INTEGER PRIMARY KEY, host TEXT, uuid TEXT, name TEXT,
	bracket_error_ns INTEGER, causality_error_ns INTEGER, memory_bytes INTEGER,
	multiprocessors INTEGER, compute_major INTEGER, compute_minor INTEGER
);

CREATE TABLE cuda_call (
	id INTEGER PRIMARY KEY, thread_id INTEGER, start_ns INTEGER, duration_ns INTEGER,
	name_id INTEGER, api INTEGER, correlation_id INTEGER, ret INTEGER, stack_id INTEGER
);
CREATE INDEX cuda_call_by_thread ON cuda_call (thread_id, api, start_ns);

-- Kept in the order in which the search for idle time reads it.
CREATE TABLE gpu_op (
	gpu_id INTEGER, start_ns INTEGER, tie INTEGER, duration_ns INTEGER, process_id INTEGER,
	call_id INTEGER, context INTEGER, stream INTEGER, kind INTEGER, name_id INTEGER,
	symbol_id INTEGER, bytes INTEGER, source_memory INTEGER, destination_memory INTEGER,
	graph_id INTEGER, graph_node_id INTEGER, shape_id INTEGER,
	PRIMARY KEY (gpu_id, start_ns, tie)
) WITHOUT ROWID;

-- `cause` and `root_cause` are strings' ids, so that the analysis alone numbers them.
CREATE TABLE gpu_stall (
	gpu_id INTEGER, start_ns INTEGER, duration_ns INTEGER, idle_ns INTEGER, count INTEGER,
	cause_id INTEGER, root_cause_id INTEGER, thread_id INTEGER, name_id INTEGER, file_id INTEGER,
	stack_id INTEGER, waiter_id INTEGER
);

-- why/kept_answer.c gives the numbers their meaning.
CREATE TABLE gpu_answer (
	gpu_id INTEGER, position INTEGER, value INTEGER, PRIMARY KEY (gpu_id, position)
) WITHOUT ROWID;

-- why/ranks.c fills it, if there are several ranks.
CREATE TABLE rank_total (
	rank INTEGER PRIMARY KEY, process_id INTEGER, gpu_id INTEGER, waited_ns INTEGER,
	unseen_ns INTEGER, start_ns INTEGER, end_ns INTEGER
);

-- How a kernel was launched. Millions of launches share a few of these.
CREATE TABLE shape (
	id INTEGER PRIMARY KEY, grid_x INTEGER, grid_y INTEGER, grid_z INTEGER, block_x INTEGER,
	block_y INTEGER, block_z INTEGER, registers INTEGER, static_shared_bytes INTEGER,
	dynamic_shared_bytes INTEGER
);

CREATE TABLE memory_kind (id INTEGER PRIMARY KEY, name TEXT);
INSERT INTO memory_kind VALUES (1, 'pageable'), (2, 'pinned'), (3, 'device'), (4, 'array'),
	(5, 'managed'), (6, 'device-static'), (7, 'managed-static');

CREATE TABLE gpu_stream (
	process_id INTEGER, gpu_id INTEGER, context INTEGER, stream INTEGER, priority INTEGER,
	kind TEXT
);

CREATE TABLE gpu_sync (
	process_id INTEGER, gpu_id INTEGER, context INTEGER, stream INTEGER, event INTEGER,
	kind INTEGER, start_ns INTEGER, duration_ns INTEGER, call_id INTEGER
);

CREATE TABLE gpu_overhead (
	process_id INTEGER, thread_id INTEGER, start_ns INTEGER, duration_ns INTEGER, name_id INTEGER
);

CREATE TABLE gpu_allocation (
	process_id INTEGER, gpu_id INTEGER, time_ns INTEGER, is_release INTEGER, memory INTEGER,
	address INTEGER, bytes INTEGER, call_id INTEGER
);

-- A start/end range has no depth, and has `end_thread_id` once it has ended.
CREATE TABLE nvtx_range (
	thread_id INTEGER, start_ns INTEGER, duration_ns INTEGER, name_id INTEGER,
	domain_id INTEGER, depth INTEGER, unfinished INTEGER, end_thread_id INTEGER
);

CREATE TABLE nvtx_mark (thread_id INTEGER, time_ns INTEGER, name_id INTEGER, domain_id INTEGER);

CREATE TABLE diagnostic (
	severity INTEGER, code TEXT, process_id INTEGER, start_ns INTEGER, end_ns INTEGER,
	count INTEGER, message TEXT, input_id INTEGER
);

-- The files that a merged trace was made of.
CREATE TABLE input (
	id INTEGER PRIMARY KEY, path TEXT, host TEXT, start_ns INTEGER, end_ns INTEGER,
	clock_error_ns INTEGER, clock_matches INTEGER
);

-- Joins are LEFT JOINs on a key, which SQLite can skip when a query uses none of their columns.

CREATE VIEW meta AS SELECT key, value FROM property;

CREATE VIEW processes AS
SELECT id AS process_id, pid, ppid, comm, start_ns, end_ns, exit_status, host, rank, traced,
	unfinished
FROM process;

CREATE VIEW threads AS
SELECT t.id AS thread_id, t.process_id, p.pid, t.tid, t.comm, t.start_ns, t.end_ns, t.traced,
	t.unfinished, t.label, t.creator_id AS creator_thread_id, t.is_kernel
FROM thread t LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW thread_totals AS
SELECT x.thread_id, t.process_id, p.pid, t.tid, x.running_ns, x.runnable_ns, x.sleeping_ns,
	x.blocked_ns, x.stopped_ns, x.unknown_ns, x.switches, x.max_runnable_ns
FROM thread_total x
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW thread_events AS
SELECT x.thread_id, t.process_id, p.pid, t.tid, x.time_ns, x.event, x.comm
FROM thread_event x
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW thread_states AS
SELECT x.thread_id, t.process_id, p.pid, t.tid, x.start_ns, x.start_ns + x.duration_ns AS end_ns,
	CASE x.state WHEN 1 THEN 'running' WHEN 2 THEN 'runnable' WHEN 3 THEN 'sleeping'
		WHEN 4 THEN 'blocked' WHEN 5 THEN 'stopped' ELSE 'unknown' END AS state,
	x.cpu, x.waker_id AS waker_thread_id,
	CASE x.wake_source WHEN 1 THEN 'task' WHEN 2 THEN 'softirq' WHEN 3 THEN 'hardirq' END
		AS wake_source,
	(SELECT iif(w.start_ns + w.duration_ns >= x.start_ns - x.off_cpu_ns, w.stack_id, NULL)
		FROM wait_stack w
		WHERE w.thread_id = x.thread_id AND w.start_ns <= x.start_ns - x.off_cpu_ns
		ORDER BY w.start_ns DESC LIMIT 1) AS stack_id,
	x.preempted_by_id AS preempted_by_thread_id, x.unfinished,
	x.behind_id AS behind_thread_id, x.throttled_ns
FROM thread_state x
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW thread_affinities AS
SELECT x.thread_id, t.process_id, p.pid, t.tid, x.time_ns, x.cpu_count, x.cpus
FROM thread_affinity x
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW memory_stalls AS
SELECT x.thread_id, t.process_id, p.pid, t.tid, x.start_ns, x.start_ns + x.duration_ns AS end_ns,
	CASE x.kind WHEN 0 THEN 'reclaim' WHEN 1 THEN 'cgroup-limit' WHEN 2 THEN 'compaction'
		ELSE 'other' END AS kind
FROM memory_stall x
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW syscall_totals AS
SELECT x.thread_id, t.process_id, p.pid, t.tid, n.text AS name, x.start_ns,
	x.start_ns + x.duration_ns AS end_ns, x.count, x.errors, x.total_ns, x.min_ns, x.max_ns,
	x.sum_squares, x.histogram, x.kept, x.unfinished AS unfinished_count, h.path,
	x.read_bytes, x.written_bytes
FROM syscall_total x LEFT JOIN string n ON n.id = x.name_id LEFT JOIN file h ON h.id = x.file_id
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW syscalls AS
SELECT x.thread_id, t.process_id, p.pid, t.tid, x.start_ns, x.start_ns + x.duration_ns AS end_ns,
	n.text AS name, f.text AS function, x.ret, h.path, w.stack_id, x.unfinished, x.failed,
	x.futex
FROM syscall x LEFT JOIN string n ON n.id = x.name_id
LEFT JOIN wait_stack w ON w.thread_id = x.thread_id AND w.start_ns = x.start_ns
LEFT JOIN string f ON f.id = w.function_id LEFT JOIN file h ON h.id = x.file_id
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW major_faults AS
SELECT x.thread_id, t.process_id, p.pid, t.tid, x.end_ns - x.waited_ns AS start_ns, x.end_ns, h.path
FROM major_fault x LEFT JOIN file h ON h.id = x.file_id
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW samples AS
SELECT x.thread_id, t.process_id, p.pid, t.tid, x.time_ns, x.cpu, x.stack_id
FROM sample x
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW stack_frames AS
SELECT k.id AS stack_id, j.key AS depth,
	CASE x.kind WHEN 0 THEN 'native' WHEN 1 THEN 'kernel' WHEN 2 THEN 'python'
		ELSE 'truncated' END AS kind,
	f.text AS function, m.text AS module, s.text AS file, x.line, x.address, x.inlined
FROM stack k CROSS JOIN json_each(k.frames) j LEFT JOIN frame x ON x.id = j.value
LEFT JOIN string f ON f.id = x.function_id
LEFT JOIN string m ON m.id = x.module_id LEFT JOIN string s ON s.id = x.file_id;

CREATE VIEW gpus AS
SELECT id AS gpu_id, host, uuid, name, bracket_error_ns, causality_error_ns, memory_bytes,
	multiprocessors, compute_major, compute_minor
FROM gpu;

CREATE VIEW cuda_calls AS
SELECT x.id AS call_id, x.thread_id, t.process_id, p.pid, t.tid, x.start_ns,
	x.start_ns + x.duration_ns AS end_ns, n.text AS name, x.correlation_id, x.stack_id,
	CASE x.api WHEN 0 THEN 'runtime' ELSE 'driver' END AS api, x.ret
FROM cuda_call x LEFT JOIN string n ON n.id = x.name_id
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW gpu_ops AS
SELECT x.process_id, p.pid, x.gpu_id, x.context, x.stream,
	CASE x.kind WHEN 0 THEN 'kernel' WHEN 1 THEN 'memcpy' WHEN 2 THEN 'memset' ELSE 'graph' END
		AS kind,
	n.text AS name, x.start_ns, x.start_ns + x.duration_ns AS end_ns, x.bytes, x.call_id,
	s.text AS symbol, a.name AS source_memory, b.name AS destination_memory, x.graph_id,
	x.graph_node_id, h.grid_x, h.grid_y, h.grid_z, h.block_x, h.block_y, h.block_z, h.registers,
	h.static_shared_bytes, h.dynamic_shared_bytes
FROM gpu_op x LEFT JOIN string n ON n.id = x.name_id LEFT JOIN string s ON s.id = x.symbol_id
LEFT JOIN memory_kind a ON a.id = x.source_memory
LEFT JOIN memory_kind b ON b.id = x.destination_memory
LEFT JOIN shape h ON h.id = x.shape_id LEFT JOIN process p ON p.id = x.process_id;

CREATE VIEW gpu_stalls AS
SELECT x.gpu_id, x.start_ns, x.start_ns + x.duration_ns AS end_ns, x.idle_ns, x.count,
	c.text AS cause, r.text AS root_cause, x.thread_id, t.process_id, p.pid, t.tid,
	n.text AS call, h.path, x.stack_id, x.waiter_id AS waiter_thread_id
FROM gpu_stall x LEFT JOIN string c ON c.id = x.cause_id LEFT JOIN string r ON r.id = x.root_cause_id
LEFT JOIN string n ON n.id = x.name_id LEFT JOIN file h ON h.id = x.file_id
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

-- A process that has shown no GPU may have lost work on any of its host.
CREATE VIEW gpu_losses AS
WITH meaning (code, reach) AS (VALUES
	-- Work may be missing from their start to their end.
	('gpu-head-missing', 'stretch'), ('gpu-tail-missing', 'stretch'), ('gpu-unfinished', 'stretch'),
	-- From their start, for as long as the process lives.
	('cupti-stopped', 'life'), ('cupti-displaced', 'life'), ('injection-corrupt', 'life'),
	-- All that the process did.
	('cuda-not-injected', 'all'), ('cupti-missing', 'all'), ('cupti-failed', 'all'),
	('cupti-taken', 'all'), ('cupti-not-started', 'all'), ('injection-failed', 'all'),
	('injection-mismatch', 'all'),
	-- Anywhere: their times, if any, are when the loss was noticed, not when the work ran.
	('cuda-lost', NULL), ('cupti-lost', NULL), ('cupti-torn', NULL), ('cupti-partial', NULL),
	('gpu-zero-time', NULL), ('gpu-reversed-time', NULL), ('gpu-wild-time', NULL),
	('spool-damaged', NULL)
), used AS MATERIALIZED (SELECT DISTINCT process_id, gpu_id FROM gpu_op)
SELECT ifnull(used.gpu_id, g.id) AS gpu_id, x.process_id, p.pid, code,
	iif(reach IS NULL, NULL, max(iif(reach = 'all', ifnull(p.start_ns, 0), x.start_ns), 0)) AS start_ns,
	iif(reach IS NULL OR reach != 'all' AND x.start_ns IS NULL, NULL,
		coalesce(iif(reach = 'stretch', x.end_ns, p.end_ns),
		(SELECT value FROM property WHERE key = 'duration_ns'))) AS end_ns
FROM diagnostic x CROSS JOIN meaning USING (code) LEFT JOIN process p ON p.id = x.process_id
LEFT JOIN input i ON i.id = x.input_id LEFT JOIN used ON used.process_id = x.process_id
LEFT JOIN gpu g ON used.gpu_id IS NULL AND g.host IS ifnull(i.host, g.host)
WHERE ifnull(used.gpu_id, g.id) NOT NULL
	-- That one says from when the work with no times is missing.
	AND (code = 'gpu-zero-time' AND x.process_id IN
		(SELECT process_id FROM diagnostic WHERE code = 'gpu-unfinished')) IS NOT TRUE;

CREATE VIEW gpu_streams AS
SELECT x.process_id, p.pid, x.gpu_id, x.context, x.stream, x.priority, x.kind
FROM gpu_stream x LEFT JOIN process p ON p.id = x.process_id;

CREATE VIEW gpu_syncs AS
SELECT x.process_id, p.pid, x.gpu_id, x.context, x.stream, x.event,
	CASE x.kind WHEN 1 THEN 'event' WHEN 2 THEN 'stream-wait-event' WHEN 3 THEN 'stream'
		WHEN 4 THEN 'context' END AS kind,
	x.start_ns, x.start_ns + x.duration_ns AS end_ns, x.call_id
FROM gpu_sync x LEFT JOIN process p ON p.id = x.process_id;

CREATE VIEW gpu_overheads AS
SELECT x.process_id, p.pid, x.thread_id, t.tid, x.start_ns, x.start_ns + x.duration_ns AS end_ns,
	n.text AS name
FROM gpu_overhead x LEFT JOIN string n ON n.id = x.name_id
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = x.process_id;

CREATE VIEW gpu_allocations AS
SELECT x.process_id, p.pid, x.gpu_id, x.time_ns,
	iif(x.is_release, 'release', 'allocate') AS operation, m.name AS memory, x.address, x.bytes,
	x.call_id
FROM gpu_allocation x LEFT JOIN memory_kind m ON m.id = x.memory
LEFT JOIN process p ON p.id = x.process_id;

CREATE VIEW nvtx_marks AS
SELECT x.thread_id, t.process_id, p.pid, t.tid, x.time_ns, n.text AS name, d.text AS domain
FROM nvtx_mark x LEFT JOIN string n ON n.id = x.name_id LEFT JOIN string d ON d.id = x.domain_id
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW nvtx_ranges AS
SELECT x.thread_id, t.process_id, p.pid, t.tid, x.start_ns, x.start_ns + x.duration_ns AS end_ns,
	n.text AS name, d.text AS domain, x.depth, x.unfinished,
	iif(x.depth IS NULL, 'start-end', 'push-pop') AS style,
	iif(x.depth IS NULL, x.end_thread_id, x.thread_id) AS end_thread_id
FROM nvtx_range x LEFT JOIN string n ON n.id = x.name_id LEFT JOIN string d ON d.id = x.domain_id
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW diagnostics AS
SELECT CASE x.severity WHEN 0 THEN 'info' WHEN 1 THEN 'warning' ELSE 'error' END AS severity,
	x.code, x.process_id, p.pid, x.start_ns, x.end_ns, x.count, x.message, x.input_id
FROM diagnostic x LEFT JOIN process p ON p.id = x.process_id;

CREATE VIEW rank_totals AS
SELECT x.rank, p.host, x.process_id, p.pid, x.gpu_id, x.waited_ns, x.unseen_ns, x.start_ns, x.end_ns
FROM rank_total x LEFT JOIN process p ON p.id = x.process_id;

CREATE VIEW inputs AS
SELECT id AS input_id, path, host, start_ns, end_ns, clock_error_ns, clock_matches FROM input;
