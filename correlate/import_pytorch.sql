-- A PyTorch profiler trace, as import_pytorch.c has staged it, as the views of import_views.sql.

-- An event that CUPTI did not time has a ts of 0, which would start the trace months or years early.
UPDATE event SET ts = NULL
WHERE ts = 0 AND (dur = 0 OR (SELECT max(ts) FROM event) > 100000000000000000);

CREATE TEMP VIEW timed AS SELECT *, ts AS start, ts + dur AS stop, rowid AS sequence FROM event;

CREATE TEMP VIEW import_calls AS
SELECT start, stop, pid, tid, name, category = 'cuda_driver' AS api, correlation, 0 AS result
FROM timed WHERE category IN ('cuda_runtime', 'cuda_driver');

CREATE TEMP VIEW import_nested_ranges AS
SELECT start, stop, pid, tid, name, category AS domain, 0 AS is_open, sequence
FROM timed WHERE category IN ('cpu_op', 'user_annotation', 'python_function');

-- A GPU event's pid is its device. Its process is that of its launch, or else the busiest.

CREATE TEMP TABLE launch (correlation, start, pid, PRIMARY KEY (correlation, start)) WITHOUT ROWID;
INSERT OR IGNORE INTO launch SELECT correlation, start, pid FROM import_calls ORDER BY 1, 2;

CREATE TEMP TABLE main_process AS
SELECT pid FROM (SELECT pid FROM import_calls UNION ALL SELECT pid FROM import_nested_ranges)
GROUP BY pid ORDER BY count(*) DESC LIMIT 1;

CREATE TEMP VIEW on_gpu AS
SELECT *, coalesce(
	(SELECT l.pid FROM launch l WHERE l.correlation = timed.correlation AND l.start <= timed.ts
		ORDER BY l.start DESC LIMIT 1),
	(SELECT pid FROM main_process)) AS owner
FROM timed;

-- Copies are named like "Memcpy HtoD (Pinned -> Device)", and memsets like "Memset (Device)".

CREATE TEMP TABLE copy_end (letter PRIMARY KEY, word);
INSERT INTO copy_end VALUES ('H', 'Host'), ('D', 'Device'), ('A', 'Array'), ('P', 'Peer');

CREATE TEMP TABLE memory (id INTEGER PRIMARY KEY, word);
INSERT INTO memory VALUES (1, 'Pageable'), (2, 'Pinned'), (3, 'Device'), (4, 'Array'),
	(5, 'Managed'), (6, 'Device Static'), (7, 'Managed Static');

-- The trace has only the sum of a kernel's static and dynamic shared memory.
CREATE TEMP VIEW import_ops AS
SELECT start, stop, owner AS pid, NULL AS tid, correlation, ifnull(device, pid) AS device, context,
	ifnull(stream, tid) AS stream, bytes, graph, graph_node, grid_x, grid_y, grid_z,
	block_x, block_y, block_z, registers, shared AS static_shared, 0 AS dynamic_shared,
	CASE category WHEN 'kernel' THEN 0 WHEN 'gpu_memcpy' THEN 1 ELSE 2 END AS kind,
	CASE category WHEN 'kernel' THEN name WHEN 'gpu_memset' THEN 'memset'
		ELSE 'memcpy' || ifnull((
			SELECT ' ' || a.word || '-to-' || b.word FROM copy_end a, copy_end b
			WHERE a.letter = substr(name, 8, 1) AND b.letter = substr(name, 11, 1)), '')
	END AS name,
	iif(category = 'gpu_memcpy',
		(SELECT id FROM memory WHERE instr(name, '(' || word || ' ->')), NULL) AS source_memory,
	iif(category = 'kernel', NULL,
		(SELECT id FROM memory WHERE instr(name, word || ')'))) AS destination_memory
FROM on_gpu WHERE category IN ('kernel', 'gpu_memcpy', 'gpu_memset');

CREATE TEMP VIEW import_syncs AS
SELECT start, stop, owner AS pid, NULL AS tid, correlation, context, stream, event,
	CASE name WHEN 'Event Sync' THEN 1 WHEN 'Stream Wait Event' THEN 2 WHEN 'Stream Sync' THEN 3
		WHEN 'Context Sync' THEN 4 END AS kind
FROM on_gpu WHERE category = 'cuda_sync';

CREATE TEMP VIEW import_devices AS
SELECT used.pid, used.device, NULL AS uuid, name, memory, multiprocessors, compute_major,
	compute_minor
FROM (SELECT DISTINCT pid, device FROM import_ops) used LEFT JOIN device d ON d.id = used.device;

-- A thread is named like "thread 4515 (python3.8)".
CREATE TEMP VIEW import_names (pid, tid, name) AS
SELECT DISTINCT pid, NULL, pid_name FROM event WHERE pid_name NOT NULL
UNION ALL SELECT DISTINCT pid, tid, tid_name FROM event WHERE tid_name NOT NULL
UNION ALL SELECT pid, iif(category = 'thread_name', tid, NULL),
	iif(label GLOB 'thread * (*)',
		substr(label, instr(label, '(') + 1, length(label) - instr(label, '(') - 1), label)
FROM event WHERE category IN ('process_name', 'thread_name');

CREATE TEMP VIEW import_clock AS
SELECT NULL AS zero, NULL AS duration, base_time AS epoch FROM header;

CREATE TEMP VIEW import_meta (key, value) AS
SELECT 'source', 'PyTorch profiler'
UNION ALL SELECT 'command', name FROM import_names WHERE tid IS NULL AND pid IN main_process
UNION ALL SELECT 'host', host FROM header
UNION ALL SELECT 'rank', rank FROM header
UNION ALL SELECT 'world_size', world_size FROM header;

-- Other programs write this format too. A profile with no events still has its "trace" span.
CREATE TEMP VIEW known_event AS
SELECT 1 FROM event WHERE category = 'trace'
UNION ALL SELECT 1 FROM import_nested_ranges
UNION ALL SELECT 1 FROM import_calls
UNION ALL SELECT 1 FROM import_ops;
