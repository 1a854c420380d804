-- The last pass over GPU clients: from each one's own ids to processes, threads and GPUs.

CREATE TEMP VIEW recording AS SELECT value AS end_ns FROM property WHERE key = 'duration_ns';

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
FROM (
	SELECT client, own_tid FROM used_tid UNION SELECT client, own_tid FROM client_range_start
	UNION SELECT client, own_tid FROM client_mark) used
JOIN client c ON c.id = used.client
WHERE NOT EXISTS (
	SELECT 1 FROM thread t WHERE t.process_id = c.process_id AND t.own_tid = used.own_tid);

-- Without the kernel, what was too brief to be seen in /proc is known only from its client. Its
-- threads' ids are the recorder's too, unless its main thread shows another PID namespace.
CREATE TEMP VIEW unhooked AS SELECT process_id FROM client
WHERE EXISTS (SELECT 1 FROM client_diagnostic WHERE code = 'kernel-unavailable');

UPDATE process SET traced = 1 WHERE id IN unhooked;

UPDATE thread SET traced = 1,
	tid = iif(EXISTS (SELECT 1 FROM thread t WHERE t.process_id = p.id AND t.own_tid = p.pid),
		own_tid, NULL),
	comm = iif(own_tid = p.pid, p.comm, NULL)
FROM process p WHERE p.id = thread.process_id AND p.id IN unhooked AND NOT thread.traced;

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

-- GPUs. One is its UUID; without that, nothing says that two clients' devices are the same.

INSERT OR IGNORE INTO client_device (client, device)
SELECT client, device FROM used_context ORDER BY rowid;

-- They are numbered as the job numbers them, or by rank if each rank sees only its own.
UPDATE client_device SET gpu_id = numbered.gpu_id
FROM (
	SELECT device_row, dense_rank() OVER (ORDER BY device, rank, first_row) - 1 AS gpu_id
	FROM (
		SELECT d.rowid AS device_row, min(d.device) OVER same AS device,
			min(p.rank) OVER same AS rank, min(d.rowid) OVER same AS first_row
		FROM client_device d LEFT JOIN client c ON c.id = d.client
		LEFT JOIN process p ON p.id = c.process_id
		WINDOW same AS (PARTITION BY coalesce(uuid, d.rowid)))
) numbered
WHERE numbered.device_row = client_device.rowid;

INSERT INTO gpu
SELECT d.gpu_id, NULL, d.uuid, max(d.name), max(c.bracket_error_ns), NULL, max(d.memory_bytes),
	max(d.multiprocessors), max(d.compute_major), max(d.compute_minor)
FROM client_device d JOIN client c ON c.id = d.client GROUP BY d.gpu_id;

-- A source with no records of contexts still shows their devices in its operations.
INSERT OR IGNORE INTO client_context SELECT * FROM used_context ORDER BY rowid;

CREATE TEMP VIEW context_gpu AS
SELECT x.client, x.context, d.gpu_id
FROM client_context x JOIN client_device d ON d.client = x.client AND d.device = x.device;

INSERT INTO diagnostic (severity, code, process_id, start_ns, end_ns, count, message)
SELECT x.severity, x.code, c.process_id, x.start_ns, x.end_ns, x.count, x.message
FROM client_diagnostic x LEFT JOIN client c ON c.id = x.client;

-- Many a process maps the driver and never starts it. One that has started it has threads named
-- cuda-EvtHandlr, or cuda and a number, and makes calls on the driver's devices.
DELETE FROM has_driver WHERE process_id NOT IN (
	SELECT process_id FROM thread
	WHERE process_id IS NOT NULL AND (
		comm = 'cuda-EvtHandlr' OR comm GLOB 'cuda[0-9a-f]*' AND length(comm) = 15
		OR id IN (
			SELECT thread_id FROM file CROSS JOIN syscall_total ON file_id = file.id
			WHERE path IN ('/dev/nvidia-uvm', '/dev/dxg'))));
