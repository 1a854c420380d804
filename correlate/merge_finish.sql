-- The last pass over a merged timeline: what follows from all its inputs together.

CREATE INDEX process_by_pid ON process (pid, start_ns);
CREATE INDEX thread_by_process ON thread (process_id, own_tid);
CREATE INDEX thread_event_by_thread ON thread_event (thread_id, time_ns);
CREATE INDEX sample_by_thread ON sample (thread_id, time_ns);
CREATE INDEX major_fault_by_thread ON major_fault (thread_id, end_ns);

-- Two recorders stamp one event microseconds apart, so such threads go by the states that were kept.
CREATE TEMP TABLE seamed AS
SELECT id FROM sighting WHERE is_thread AND traced GROUP BY id HAVING count(*) > 1;

UPDATE thread SET start_ns = kept.start_ns, end_ns = kept.end_ns
FROM (
	SELECT thread_id, min(start_ns) AS start_ns, max(start_ns + duration_ns) AS end_ns
	FROM thread_state WHERE thread_id IN seamed GROUP BY thread_id
) kept
WHERE thread_id = id;

REPLACE INTO thread_total
SELECT thread_id, sum(duration_ns * (state = 0)), sum(duration_ns * (state = 1)),
	sum(duration_ns * (state = 2)), sum(duration_ns * (state = 3)), sum(duration_ns * (state = 4)),
	sum(duration_ns * (state = 5)), sum(state = 1), max(duration_ns * (state = 2))
FROM thread_state WHERE thread_id IN seamed GROUP BY thread_id;

DELETE FROM gpu_stream WHERE rowid NOT IN (
	SELECT min(rowid) FROM gpu_stream GROUP BY process_id, gpu_id, context, stream);

-- What the inputs agree on holds for the whole.

INSERT OR IGNORE INTO property
SELECT key, value FROM input_property
WHERE key NOT IN ('summarised', 'start_monotonic_ns', 'source_file')
GROUP BY key HAVING count(*) = (SELECT count(*) FROM input) AND min(value) = max(value);

REPLACE INTO property
SELECT * FROM (
	SELECT 'inputs' AS key, count(*) AS value FROM input
	UNION ALL SELECT 'duration_ns', max(end_ns) FROM input
	UNION ALL SELECT key, CAST(total(value) AS INTEGER) FROM input_property WHERE key = 'events'
	UNION ALL SELECT key, min(value) FROM input_property
		WHERE key IN ('complete', 'cpus', 'source') GROUP BY key
	UNION ALL SELECT key, max(value) FROM input_property
		WHERE key IN ('clock_bracket_error_ns', 'clock_causality_error_ns', 'min_duration_ns',
			'world_size')
		GROUP BY key
	-- One rank whose recording ended before its job cuts the whole short.
	UNION ALL SELECT key, min(value) FROM input_property
		WHERE key = 'stop_reason' AND value NOT IN ('job-exited', 'targets-exited')
	UNION ALL SELECT 'scope', 'all' FROM surveyed WHERE scope = 'all'
	-- The rate at which the samples add up to the time that they stand for.
	UNION ALL SELECT 'sample_hz', CAST(round(total(samples) / total(1.0 * samples / hz)) AS INTEGER)
		FROM surveyed WHERE hz > 0
	UNION ALL SELECT 'clock_host_error_ns', max(clock_error_ns) FROM input
		HAVING count(clock_error_ns) = count(*))
WHERE key NOT NULL AND value NOT NULL;

INSERT OR IGNORE INTO property VALUES ('sample_hz', 0);

-- What one input missed, another may have.

DELETE FROM diagnostic WHERE code = 'no-cuda'
	AND (SELECT count(*) FROM diagnostic WHERE code = 'no-cuda') < (SELECT count(*) FROM input);

DELETE FROM diagnostic WHERE code = 'cuda-not-injected' AND EXISTS (
	SELECT 1 FROM thread t JOIN cuda_call c ON c.thread_id = t.id
	WHERE t.process_id = diagnostic.process_id);

-- Between two recordings of a GPU, it is not known to be idle.
INSERT INTO diagnostic (severity, code, process_id, start_ns, end_ns, message, input_id)
SELECT 0, 'gpu-head-missing', process_id, recorded_until, gap.start_ns,
	'no file covers this stretch of a GPU''s time', input
FROM (
	SELECT gpu_id, input, start_ns, max(end_ns) OVER (PARTITION BY gpu_id ORDER BY start_ns
		ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS recorded_until
	FROM input_gpu JOIN input ON id = input_gpu.input
) gap
JOIN gpu_op op ON (op.gpu_id, op.start_ns, op.tie) = (
	SELECT gpu_id, start_ns, tie FROM gpu_op x
	WHERE x.gpu_id = gap.gpu_id AND x.start_ns >= gap.start_ns ORDER BY x.start_ns LIMIT 1)
WHERE recorded_until < gap.start_ns;

-- What a user should know of the merge.

INSERT INTO diagnostic (severity, code, message)
SELECT 1, 'merge-apart',
	printf('%s ends %.3f s before %s begins; check that they are of one run, and the hosts'' clocks',
		early.path, (late.start_ns - early.end_ns) / 1e9, late.path)
FROM (SELECT * FROM input ORDER BY end_ns LIMIT 1) early,
	(SELECT * FROM input ORDER BY start_ns DESC LIMIT 1) late
WHERE early.end_ns < late.start_ns;

INSERT INTO diagnostic (severity, code, message, input_id)
SELECT 1, 'merge-clock',
	printf('its collectives end %.1f ms from those of other hosts, too far for them to be matched; synchronise the hosts'' clocks',
		clock_error_ns / 1e6), id
FROM input WHERE clock_error_ns > 1000000 ORDER BY clock_error_ns DESC LIMIT 1;

INSERT INTO diagnostic (severity, code, message)
SELECT 1, 'merge-sample-rates',
	printf('the files have from %d to %d samples a second, so times from samples are right only in their sum; record with one -F',
		min(hz), max(hz))
FROM surveyed WHERE samples AND hz > 0 HAVING max(hz) > 1.1 * min(hz);

-- It may be a server's or a launcher's, so this is no warning.
INSERT INTO diagnostic (severity, code, message, input_id)
SELECT 0, 'merge-no-rank', 'the file has no rank, so it is not compared with the ranks', input
FROM surveyed WHERE rank IS NULL AND EXISTS (SELECT 1 FROM surveyed WHERE rank NOT NULL);

-- Of two processes with one rank, only one is compared. With -a, a file has strangers' ranks too.
INSERT INTO diagnostic (severity, code, message)
SELECT 1, 'merge-same-rank',
	printf('%s and %s both have rank %d, in different processes; check that they are of one job, and any --rank-from-name',
		a.path, b.path, first.rank)
FROM surveyed first JOIN surveyed second ON second.rank = first.rank AND second.input > first.input
JOIN input a ON a.id = first.input JOIN input b ON b.id = second.input
WHERE a.start_ns < b.end_ns AND b.start_ns < a.end_ns
	AND first.scope IS NOT 'all' AND second.scope IS NOT 'all'
	AND NOT EXISTS (
		SELECT 1 FROM sighting x JOIN sighting y USING (is_thread, id)
		WHERE is_thread = 0 AND x.input = a.id AND y.input = b.id AND x.traced AND y.traced)
LIMIT 1;

-- 4026531836 is the number of the first PID namespace, which sees the tasks of all the others.
INSERT INTO diagnostic (severity, code, message, input_id)
SELECT DISTINCT 1, 'merge-namespaces',
	'another file has the same host under other pids, so its tasks may count twice; leave one out',
	inside.input
FROM (SELECT * FROM surveyed WHERE scope = 'all' AND namespace = 4026531836) whole
JOIN surveyed inside ON inside.boot = whole.boot AND inside.namespace <> whole.namespace
JOIN input a ON a.id = whole.input JOIN input b ON b.id = inside.input
WHERE a.start_ns < b.end_ns AND b.start_ns < a.end_ns;
