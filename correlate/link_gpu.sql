-- The last pass over GPU records: from each client's own ids to processes, threads, GPUs and calls.

CREATE TEMP VIEW recording AS SELECT value AS end_ns FROM property WHERE key = 'duration_ns';

-- CUPTI's first and last buffers reach beyond the recording.
DELETE FROM client_call WHERE end_ns < 0 OR start_ns > (SELECT end_ns FROM recording);
DELETE FROM client_op WHERE end_ns < 0 OR start_ns > (SELECT end_ns FROM recording);
DELETE FROM client_range WHERE end_ns < 0 OR start_ns > (SELECT end_ns FROM recording);

-- Processes. A pid is reused, so its holder is the last that had started by then.

CREATE INDEX process_by_pid ON process (pid, start_ns);

UPDATE client SET process_id = (
	SELECT p.id FROM process p WHERE p.pid = client.pid AND p.start_ns <= client.time_ns
	ORDER BY p.start_ns DESC LIMIT 1);

-- The kernel's records of a client or its threads may be lost. Its own still get their rows.
UPDATE client SET process_id = (SELECT coalesce(max(id), 0) FROM process) + unknown.number
FROM (SELECT id, row_number() OVER () AS number FROM client WHERE process_id IS NULL) unknown
WHERE unknown.id = client.id;

INSERT OR IGNORE INTO process (id, pid, comm) SELECT process_id, pid, comm FROM client;

-- Threads, likewise. The first holder of a tid takes all earlier times too.

INSERT INTO thread (process_id, own_tid)
SELECT DISTINCT c.process_id, used.own_tid
FROM (SELECT client, own_tid FROM client_call UNION SELECT client, own_tid FROM client_range) used
JOIN client c ON c.id = used.client
WHERE NOT EXISTS (
	SELECT 1 FROM thread t WHERE t.process_id = c.process_id AND t.own_tid = used.own_tid);

CREATE TEMP TABLE client_thread (
	client INTEGER, own_tid INTEGER, since_ns INTEGER, thread_id INTEGER,
	PRIMARY KEY (client, own_tid, since_ns)
) WITHOUT ROWID;

INSERT OR IGNORE INTO client_thread
SELECT c.id, t.own_tid,
	iif(row_number() OVER (PARTITION BY c.id, t.own_tid ORDER BY t.start_ns) = 1,
		-9223372036854775807, t.start_ns),
	t.id
FROM client c JOIN thread t ON t.process_id = c.process_id;

INSERT INTO cuda_call
SELECT x.id, (
		SELECT t.thread_id FROM client_thread t
		WHERE t.client = x.client AND t.own_tid = x.own_tid AND t.since_ns <= x.end_ns
		ORDER BY t.since_ns DESC LIMIT 1),
	x.start_ns, x.end_ns - x.start_ns, x.name_id, x.api, x.correlation, x.ret, NULL
FROM client_call x;

INSERT INTO nvtx_range
SELECT (
		SELECT t.thread_id FROM client_thread t
		WHERE t.client = x.client AND t.own_tid = x.own_tid AND t.since_ns <= x.start_ns
		ORDER BY t.since_ns DESC LIMIT 1),
	max(x.start_ns, 0), min(x.end_ns, r.end_ns) - max(x.start_ns, 0), x.name_id, x.domain_id,
	x.depth, x.unfinished | (x.end_ns > r.end_ns) | 2 * (x.start_ns < 0)
FROM client_range x, recording r;

-- A range that was never popped ends with its thread at the latest.
UPDATE nvtx_range SET duration_ns = max(t.end_ns - nvtx_range.start_ns, 0)
FROM thread t
WHERE nvtx_range.unfinished & 1 AND t.id = thread_id
	AND t.end_ns < nvtx_range.start_ns + duration_ns;

-- GPUs. One is its UUID; without that, nothing says that two clients' devices are the same.

INSERT OR IGNORE INTO client_device (client, device) SELECT DISTINCT client, device FROM client_op;

UPDATE client_device SET gpu_id = numbered.gpu_id
FROM (
	SELECT rowid AS device_row,
		dense_rank() OVER (ORDER BY first_row) - 1 AS gpu_id
	FROM (SELECT rowid, min(rowid) OVER (PARTITION BY coalesce(uuid, rowid)) AS first_row
		FROM client_device)
) numbered
WHERE numbered.device_row = client_device.rowid;

INSERT INTO gpu (id, uuid, name, bracket_error_ns)
SELECT d.gpu_id, d.uuid, max(d.name), max(c.bracket_error_ns)
FROM client_device d JOIN client c ON c.id = d.client GROUP BY d.gpu_id;

-- Launches. A driver call shares the id of the runtime call around it, which is preferred.
-- Ids wrap, but not within the hour, and an operation takes the nearest earlier call with its id.

CREATE TEMP TABLE launch (
	client INTEGER, correlation INTEGER, start_ns INTEGER, call_id INTEGER,
	PRIMARY KEY (client, correlation, start_ns)
) WITHOUT ROWID;

INSERT OR IGNORE INTO launch
SELECT client, correlation, start_ns, id FROM client_call WHERE api = 0 AND correlation;

INSERT OR IGNORE INTO launch
SELECT client, correlation, start_ns, id FROM client_call x
WHERE api != 0 AND correlation AND NOT EXISTS (
	SELECT 1 FROM launch l WHERE l.client = x.client AND l.correlation = x.correlation
		AND l.start_ns BETWEEN x.start_ns - 3600000000000 AND x.end_ns + 3600000000000);

-- Clock error can put an operation before its launch, so a minute of that is allowed.
INSERT INTO gpu_op
SELECT c.process_id, d.gpu_id, x.context, x.stream, x.kind, x.name_id, x.symbol_id, x.start_ns,
	x.end_ns - x.start_ns, x.bytes, (
		SELECT l.call_id FROM launch l
		WHERE l.client = x.client AND l.correlation = x.correlation
			AND l.start_ns <= x.start_ns + 60000000000
		ORDER BY l.start_ns DESC LIMIT 1)
FROM client_op x CROSS JOIN client c ON c.id = x.client
CROSS JOIN client_device d ON d.client = x.client AND d.device = x.device;

-- The error that brackets cannot see.

CREATE TEMP TABLE causality AS
SELECT x.gpu_id, max(0, max(c.start_ns - x.start_ns)) AS error_ns,
	sum(c.start_ns > x.start_ns) AS violations
FROM gpu_op x JOIN cuda_call c ON c.id = x.call_id GROUP BY x.gpu_id;

UPDATE gpu SET causality_error_ns = (SELECT error_ns FROM causality WHERE gpu_id = gpu.id);

INSERT OR REPLACE INTO property
SELECT * FROM (
	SELECT 'clock_bracket_error_ns', max(bracket_error_ns) AS value FROM client
	UNION ALL SELECT 'clock_causality_error_ns', max(error_ns) FROM causality)
WHERE value IS NOT NULL;

-- What was missed.

INSERT INTO diagnostic
SELECT x.severity, x.code, c.process_id, x.start_ns, x.end_ns, x.count, x.message
FROM client_diagnostic x LEFT JOIN client c ON c.id = x.client;

INSERT INTO diagnostic (severity, code, count, message)
SELECT 1, 'gpu-causality', violations,
	printf('operations on GPU %d start up to %.1f us before their launch; allow that much error in its times',
		gpu_id, error_ns / 1e3)
FROM causality WHERE violations;

INSERT INTO diagnostic (severity, code, process_id, count, message)
SELECT 1, 'gpu-unmatched', process_id, count(*),
	'GPU operations have no recorded launch call, and so no thread'
FROM gpu_op WHERE call_id IS NULL GROUP BY process_id;

-- Unless the recorder has given a reason of its own.
INSERT INTO diagnostic (severity, code, message)
SELECT 0, 'no-cuda', 'no traced process started CUDA with the injection loaded'
WHERE NOT EXISTS (SELECT 1 FROM client WHERE uses_cuda) AND NOT EXISTS (
	SELECT 1 FROM diagnostic WHERE code GLOB 'cuda-*' OR code GLOB 'cupti-*'
		OR code GLOB 'injection-*');
