-- The last pass over NVTX records: each finds its thread, and is cut to the recording.

INSERT INTO client_range
SELECT s.client, s.own_tid, s.time_ns, max(coalesce(e.time_ns, c.end_ns), s.time_ns), s.name_id,
	s.domain_id, NULL, e.time_ns IS NULL, e.own_tid
FROM client_range_start s JOIN client c ON c.id = s.client
LEFT JOIN client_range_end e ON e.client = s.client AND e.range = s.range;

INSERT INTO nvtx_range
SELECT (
		SELECT t.thread_id FROM client_thread t
		WHERE t.client = x.client AND t.own_tid = x.own_tid AND t.since_ns <= x.start_ns
		ORDER BY t.since_ns DESC LIMIT 1),
	max(x.start_ns, 0), min(x.end_ns, r.end_ns) - max(x.start_ns, 0), x.name_id, x.domain_id,
	x.depth, x.unfinished | (x.end_ns > r.end_ns) | 2 * (x.start_ns < 0), (
		SELECT t.thread_id FROM client_thread t
		WHERE t.client = x.client AND t.own_tid = x.end_own_tid AND t.since_ns <= x.end_ns
		ORDER BY t.since_ns DESC LIMIT 1)
FROM client_range x, recording r
WHERE x.end_ns >= 0 AND x.start_ns <= r.end_ns;

-- A range that was never popped ends with its thread at the latest.
UPDATE nvtx_range SET duration_ns = max(t.end_ns - nvtx_range.start_ns, 0)
FROM thread t
WHERE nvtx_range.unfinished & 1 AND depth IS NOT NULL AND t.id = thread_id
	AND t.end_ns < nvtx_range.start_ns + duration_ns;

INSERT INTO nvtx_mark
SELECT (
		SELECT t.thread_id FROM client_thread t
		WHERE t.client = x.client AND t.own_tid = x.own_tid AND t.since_ns <= x.time_ns
		ORDER BY t.since_ns DESC LIMIT 1),
	x.time_ns, x.name_id, x.domain_id
FROM client_mark x, recording r
WHERE x.time_ns BETWEEN 0 AND r.end_ns;

UPDATE thread SET label = n.name
FROM client_thread_name n JOIN client_thread t ON t.client = n.client AND t.own_tid = n.own_tid
WHERE thread.id = t.thread_id;
