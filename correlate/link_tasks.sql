-- The last pass over threads and processes: what follows from all their records together.

CREATE INDEX thread_by_process ON thread (process_id, own_tid);
CREATE INDEX thread_event_by_thread ON thread_event (thread_id, time_ns);
CREATE INDEX sample_by_thread ON sample (thread_id, time_ns);
CREATE INDEX major_fault_by_thread ON major_fault (thread_id, end_ns);

UPDATE thread SET comm = coalesce((
	SELECT e.comm FROM thread_event e WHERE e.thread_id = thread.id AND e.comm IS NOT NULL
	ORDER BY e.time_ns DESC LIMIT 1), comm);

UPDATE thread_event SET comm = (SELECT t.comm FROM thread t WHERE t.id = thread_id)
WHERE comm IS NULL;

-- Threads that were only seen, and have no states to end them.
UPDATE thread SET end_ns = e.time_ns, unfinished = unfinished & ~1
FROM thread_event e
WHERE e.thread_id = thread.id AND e.event = 'exit' AND unfinished & 1 AND end_ns IS NULL;

UPDATE thread SET end_ns = (SELECT value FROM property WHERE key = 'duration_ns')
WHERE unfinished & 1 AND end_ns IS NULL;

-- After an exec by another thread there are two leaders, and the survivor names the process.
UPDATE process SET
	comm = coalesce((
		SELECT t.comm FROM thread t WHERE t.process_id = process.id AND t.tid = process.pid
		ORDER BY t.end_ns DESC LIMIT 1), comm),
	(start_ns, end_ns, unfinished) = (
		SELECT min(t.start_ns), max(t.end_ns), max(t.unfinished & 1) | max(t.unfinished & 2)
		FROM thread t WHERE t.process_id = process.id),
	exit_status = (
		SELECT x.status FROM thread t JOIN last_exit x ON x.thread_id = t.id
		WHERE t.process_id = process.id),
	rank = (
		SELECT r.rank FROM process_rank r WHERE r.process_id = process.id
		ORDER BY r.time_ns DESC LIMIT 1)
WHERE traced;

-- With no syscall, it is a wait that was already going on when the recording began.
INSERT OR IGNORE INTO wait_stack
SELECT thread_id, start_ns, coalesce((
		SELECT max(s.duration_ns) FROM syscall s
		WHERE s.thread_id = x.thread_id AND s.start_ns = x.start_ns), 0),
	stack_id, function_id
FROM open_wait x;

INSERT INTO diagnostic (severity, code, process_id, start_ns, message)
SELECT 1, 'survivor', id, end_ns,
	coalesce(comm, 'a process') || ' outlived the command; it was left running and is not recorded further'
FROM process
WHERE traced AND unfinished & 1 AND exit_status IS NULL
	AND (SELECT value FROM property WHERE key = 'scope') = 'command'
	AND (SELECT value FROM property WHERE key = 'stop_reason') = 'job-exited';
