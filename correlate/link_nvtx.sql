-- The last pass over NVTX records, after nvtx_ranges.c has written the ranges.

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
