-- The summaries of a finished timeline. A row stands for events that differ only in time.

CREATE TABLE syscall_summary (
	thread_id INTEGER, name_id INTEGER, file_id INTEGER, futex INTEGER, ret_sign INTEGER,
	failed INTEGER, unfinished INTEGER, stack_id INTEGER, function_id INTEGER,
	off_cpu_ns INTEGER, sleeping_ns INTEGER, blocked_ns INTEGER,
	count INTEGER, total_ns INTEGER, max_ns INTEGER, min_ns INTEGER, sum_squares REAL, durations TEXT
);

CREATE INDEX syscall_summary_by_thread ON syscall_summary (thread_id);

CREATE TABLE off_cpu_summary (
	thread_id INTEGER, state INTEGER, stack_id INTEGER,
	count INTEGER, total_ns INTEGER, max_ns INTEGER
);

CREATE TABLE cuda_call_summary (
	thread_id INTEGER, name_id INTEGER, api INTEGER, stack_id INTEGER,
	count INTEGER, total_ns INTEGER, max_ns INTEGER, min_ns INTEGER, sum_squares REAL, durations TEXT
);

CREATE TABLE gpu_op_summary (
	gpu_id INTEGER, process_id INTEGER, thread_id INTEGER, kind INTEGER, name_id INTEGER,
	bytes INTEGER, source_memory INTEGER, destination_memory INTEGER,
	count INTEGER, total_ns INTEGER, max_ns INTEGER, min_ns INTEGER, sum_squares REAL, durations TEXT
);

CREATE TABLE nvtx_range_summary (
	thread_id INTEGER, name_id INTEGER, domain_id INTEGER, is_start_end INTEGER,
	unfinished INTEGER,
	count INTEGER, total_ns INTEGER, max_ns INTEGER, min_ns INTEGER, sum_squares REAL, durations TEXT
);

CREATE TABLE gpu_total (
	gpu_id INTEGER PRIMARY KEY, count INTEGER, start_ns INTEGER, end_ns INTEGER, busy_ns INTEGER
);

CREATE VIEW syscall_summaries AS
SELECT x.thread_id, t.process_id, p.pid, t.tid, n.text AS name, f.text AS function, h.path,
	x.stack_id, x.futex, x.ret_sign, x.count, iif(x.failed, x.count, 0) AS errors,
	iif(x.unfinished, x.count, 0) AS unfinished_count, x.total_ns, x.min_ns, x.max_ns,
	x.sum_squares, x.durations, x.total_ns - x.off_cpu_ns AS running_ns, x.sleeping_ns,
	x.blocked_ns
FROM syscall_summary x LEFT JOIN string n ON n.id = x.name_id
LEFT JOIN string f ON f.id = x.function_id LEFT JOIN file h ON h.id = x.file_id
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW off_cpu_summaries AS
SELECT x.thread_id, t.process_id, p.pid, t.tid,
	CASE x.state WHEN 2 THEN 'runnable' WHEN 3 THEN 'sleeping' WHEN 4 THEN 'blocked'
		ELSE 'stopped' END AS state,
	x.stack_id, x.count, x.total_ns, x.max_ns
FROM off_cpu_summary x
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW cuda_call_summaries AS
SELECT x.thread_id, t.process_id, p.pid, t.tid, n.text AS name,
	CASE x.api WHEN 0 THEN 'runtime' ELSE 'driver' END AS api, x.stack_id,
	x.count, x.total_ns, x.min_ns, x.max_ns, x.sum_squares, x.durations
FROM cuda_call_summary x LEFT JOIN string n ON n.id = x.name_id
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW gpu_op_summaries AS
SELECT x.thread_id, x.process_id, p.pid, t.tid, x.gpu_id,
	CASE x.kind WHEN 0 THEN 'kernel' WHEN 1 THEN 'memcpy' WHEN 2 THEN 'memset' ELSE 'graph' END
		AS kind,
	n.text AS name, x.bytes, a.name AS source_memory, b.name AS destination_memory,
	x.count, x.total_ns, x.min_ns, x.max_ns, x.sum_squares, x.durations
FROM gpu_op_summary x LEFT JOIN string n ON n.id = x.name_id
LEFT JOIN memory_kind a ON a.id = x.source_memory
LEFT JOIN memory_kind b ON b.id = x.destination_memory
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = x.process_id;

CREATE VIEW nvtx_range_summaries AS
SELECT x.thread_id, t.process_id, p.pid, t.tid, n.text AS name, d.text AS domain,
	iif(x.is_start_end, 'start-end', 'push-pop') AS style, x.count,
	iif(x.unfinished, x.count, 0) AS unfinished_count, x.total_ns, x.min_ns, x.max_ns,
	x.sum_squares, x.durations
FROM nvtx_range_summary x LEFT JOIN string n ON n.id = x.name_id
LEFT JOIN string d ON d.id = x.domain_id
LEFT JOIN thread t ON t.id = x.thread_id LEFT JOIN process p ON p.id = t.process_id;

CREATE VIEW gpu_totals AS SELECT gpu_id, count, start_ns, end_ns, busy_ns FROM gpu_total;
