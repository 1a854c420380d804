-- The last pass over CUDA records, after launches.c has joined the calls with their effects.

-- CUPTI's first and last buffers reach beyond the recording.
DELETE FROM client_sync WHERE end_ns < 0 OR start_ns > (SELECT end_ns FROM recording);
DELETE FROM client_overhead WHERE end_ns < 0 OR start_ns > (SELECT end_ns FROM recording);
DELETE FROM client_allocation WHERE time_ns NOT BETWEEN 0 AND (SELECT end_ns FROM recording);

UPDATE cuda_call SET stack_id = (
	SELECT s.stack_id FROM cuda_stack s
	WHERE s.thread_id = cuda_call.thread_id AND s.correlation = cuda_call.correlation_id
		AND s.time_ns BETWEEN start_ns - 60000000000 AND start_ns + 60000000000)
WHERE thread_id IN (SELECT thread_id FROM cuda_stack);

INSERT INTO gpu_sync
SELECT c.process_id, g.gpu_id, x.context, x.stream, x.event, x.kind, x.start_ns,
	x.end_ns - x.start_ns, x.call_id
FROM client_sync x CROSS JOIN client c ON c.id = x.client
LEFT JOIN context_gpu g ON g.client = x.client AND g.context = x.context;

INSERT INTO gpu_allocation
SELECT c.process_id, d.gpu_id, x.time_ns, x.is_release, x.memory, x.address, x.bytes, x.call_id
FROM client_allocation x CROSS JOIN client c ON c.id = x.client
LEFT JOIN client_device d ON d.client = x.client AND d.device = x.device;

INSERT INTO gpu_stream
SELECT c.process_id, g.gpu_id, x.context, x.stream, x.priority, x.kind
FROM client_stream x JOIN client c ON c.id = x.client
LEFT JOIN context_gpu g ON g.client = x.client AND g.context = x.context;

INSERT INTO gpu_overhead
SELECT c.process_id, (
		SELECT t.thread_id FROM client_thread t
		WHERE t.client = x.client AND t.own_tid = x.own_tid AND t.since_ns <= x.end_ns
		ORDER BY t.since_ns DESC LIMIT 1),
	x.start_ns, x.end_ns - x.start_ns, x.name_id
FROM client_overhead x JOIN client c ON c.id = x.client;

-- The error that brackets cannot see.

CREATE TEMP TABLE causality AS
SELECT gpu_id, max(error_ns) AS error_ns, sum(violations) AS violations
FROM device_match WHERE matched GROUP BY gpu_id;

UPDATE gpu SET causality_error_ns = (SELECT error_ns FROM causality WHERE gpu_id = gpu.id);

INSERT OR REPLACE INTO property
SELECT * FROM (
	SELECT 'clock_bracket_error_ns', max(bracket_error_ns) AS value FROM client
	UNION ALL SELECT 'clock_causality_error_ns', max(error_ns) FROM causality)
WHERE value IS NOT NULL;

-- What was missed.

-- From the first such launch on, the GPU may have been busy with work that has no row.
INSERT INTO diagnostic (severity, code, process_id, start_ns, end_ns, count, message)
SELECT 1, 'gpu-unfinished', c.process_id, min(l.start_ns), (SELECT end_ns FROM recording), count(*),
	'launched work was never seen to complete, so the GPU is not known to be idle after its launch; look for a long or hung kernel'
FROM client_timeless x JOIN client c ON c.id = x.client JOIN cuda_call l ON l.id = x.call_id
GROUP BY c.process_id;

INSERT INTO diagnostic (severity, code, count, message)
SELECT 1, 'gpu-causality', violations,
	printf('operations on GPU %d start up to %.1f us before their launch; allow that much error in its times',
		gpu_id, error_ns / 1e3)
FROM causality WHERE violations;

INSERT INTO diagnostic (severity, code, process_id, count, message)
SELECT 1, 'gpu-unmatched', process_id, sum(unmatched),
	'GPU operations have no recorded launch call, and so no thread'
FROM device_match WHERE unmatched GROUP BY process_id;

-- The driver ignores an injection that it cannot load, and says nothing. These may also be
-- processes that never called cuInit(); nothing tells the two apart.
INSERT INTO diagnostic (severity, code, process_id, message)
SELECT 1, 'cuda-not-injected', process_id,
	'a process has the CUDA driver but never connected, so any GPU work of its is missing; '
	|| 'start it with ''gtrace record'' or after ''eval "$(gtrace env)"'', keep those variables, '
	|| 'and give it one recorder at a time, in its own network namespace'
FROM has_driver
WHERE process_id NOT IN (SELECT process_id FROM client) AND NOT EXISTS (
	SELECT 1 FROM diagnostic WHERE code = 'cuda-off' OR code GLOB 'injection-*' AND process_id IS NULL);

INSERT INTO diagnostic (severity, code, process_id, message)
SELECT 1, 'cupti-not-started', process_id,
	'a process woke but had not started CUPTI by the end, so any GPU work of its is missing; '
	|| 'that can take 15 s, so record for longer'
FROM has_driver JOIN client USING (process_id)
WHERE (SELECT value FROM property WHERE key = 'scope') IN ('pids', 'all') AND process_id NOT IN (
	SELECT process_id FROM diagnostic WHERE code GLOB 'cupti-*' AND process_id IS NOT NULL)
GROUP BY process_id HAVING NOT max(uses_cuda);

-- Unless the recorder has given a reason of its own.
INSERT INTO diagnostic (severity, code, message)
SELECT 0, 'no-cuda', 'no traced process used CUDA'
WHERE NOT EXISTS (SELECT 1 FROM client WHERE uses_cuda) AND NOT EXISTS (
	SELECT 1 FROM diagnostic WHERE code GLOB 'cuda-*' OR code GLOB 'cupti-*'
		OR code GLOB 'injection-*');
