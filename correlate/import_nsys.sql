-- An Nsight Systems export as the views of import_views.sql. import_nsys.c has put a view before
-- each of its tables, so every table and column here exists.
--
-- A global id holds a pid in bits 24 to 47, and a tid below them. Names are ids in StringIds.

CREATE TEMP VIEW import_clock AS
SELECT 0 AS zero, (SELECT max(duration) FROM ANALYSIS_DETAILS) AS duration,
	(SELECT utcEpochNs FROM TARGET_INFO_SESSION_START_TIME) AS epoch;

-- These tables also hold the environment and the command's arguments, so each key is named.
CREATE TEMP VIEW import_meta (key, value) AS
SELECT 'source', 'Nsight Systems'
UNION ALL SELECT 'source_version', value FROM (
	SELECT * FROM META_DATA_EXPORT UNION ALL SELECT * FROM EXPORT_META_DATA)
	WHERE name = 'EXPORT_PRODUCT_VERSION'
UNION ALL SELECT 'command', value FROM META_DATA_CAPTURE WHERE name = 'PROCESS_0:COMMAND'
UNION ALL SELECT 'min_duration_ns', CAST(value AS INTEGER) FROM META_DATA_CAPTURE
	WHERE name = 'OS_RUNTIME_OPTIONS:DURATION_THRESHOLD_NS'
UNION ALL SELECT 'host', value FROM TARGET_INFO_SYSTEM_ENV WHERE name = 'Hostname'
UNION ALL SELECT 'kernel', value FROM TARGET_INFO_SYSTEM_ENV WHERE name = 'SoftwareReleaseVersion'
UNION ALL SELECT 'arch', value FROM TARGET_INFO_SYSTEM_ENV WHERE name = 'CpuArchitecture'
UNION ALL SELECT 'cpus', CAST(value AS INTEGER) FROM TARGET_INFO_SYSTEM_ENV WHERE name = 'CpuCores';

-- Its warnings and errors.
CREATE TEMP VIEW import_notes AS
SELECT DISTINCT 'Nsight Systems said: ' || replace(text, char(10), ' ') AS message
FROM DIAGNOSTIC_EVENT WHERE severity IN (2, 3) AND text NOT NULL LIMIT 100;

CREATE TEMP VIEW import_names (pid, tid, name) AS
SELECT globalPid >> 24 & 0xffffff, NULL, name FROM PROCESSES
UNION ALL
SELECT globalTid >> 24 & 0xffffff, globalTid & 0xffffff,
	(SELECT value FROM StringIds WHERE id = nameId)
FROM ThreadNames;

-- CUDA

-- Class 67 repeats calls of the other classes.
CREATE TEMP VIEW import_calls AS
SELECT start, [end] AS stop, globalTid >> 24 & 0xffffff AS pid, globalTid & 0xffffff AS tid,
	(SELECT value FROM StringIds WHERE id = nameId) AS name, eventClass IS 1 AS api,
	correlationId AS correlation, returnValue AS result
FROM CUPTI_ACTIVITY_KIND_RUNTIME WHERE eventClass IS NOT 67;

CREATE TEMP TABLE copy_kind (id INTEGER PRIMARY KEY, direction TEXT);
INSERT INTO copy_kind VALUES (1, 'Host-to-Device'), (2, 'Device-to-Host'), (3, 'Host-to-Array'),
	(4, 'Array-to-Host'), (5, 'Array-to-Array'), (6, 'Array-to-Device'), (7, 'Device-to-Array'),
	(8, 'Device-to-Device'), (9, 'Host-to-Host'), (10, 'Peer-to-Peer'),
	(11, 'Unified Host-to-Device'), (12, 'Unified Device-to-Host'),
	(13, 'Unified Device-to-Device');

-- Memory kinds are in the order of records.h, but count from 0 and end with "unknown".
CREATE TEMP VIEW import_ops (
	start, stop, pid, tid, correlation, device, context, stream, kind, name,
	bytes, source_memory, destination_memory, graph, graph_node,
	grid_x, grid_y, grid_z, block_x, block_y, block_z, registers, static_shared, dynamic_shared
) AS
SELECT start, [end], globalPid >> 24 & 0xffffff, NULL, correlationId, deviceId, contextId, streamId,
	0, (SELECT value FROM StringIds WHERE id = ifnull(demangledName, shortName)),
	NULL, NULL, NULL, graphId, graphNodeId,
	gridX, gridY, gridZ, blockX, blockY, blockZ, registersPerThread, staticSharedMemory,
	dynamicSharedMemory
FROM CUPTI_ACTIVITY_KIND_KERNEL
UNION ALL
SELECT start, [end], globalPid >> 24 & 0xffffff, NULL, correlationId, deviceId, contextId, streamId,
	1, 'memcpy' || ifnull((SELECT ' ' || direction FROM copy_kind WHERE id = copyKind), ''),
	bytes, (srcKind + 1) % 8, (dstKind + 1) % 8, NULL, graphNodeId,
	NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM CUPTI_ACTIVITY_KIND_MEMCPY
UNION ALL
SELECT start, [end], globalPid >> 24 & 0xffffff, NULL, correlationId, deviceId, contextId, streamId,
	2, 'memset', bytes, NULL, (memKind + 1) % 8, NULL, graphNodeId,
	NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM CUPTI_ACTIVITY_KIND_MEMSET
UNION ALL
SELECT start, [end], globalPid >> 24 & 0xffffff, NULL, correlationId, deviceId, contextId, streamId,
	3, 'graph', NULL, NULL, NULL, graphId, NULL,
	NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE;

-- The meaning of syncType changes between versions, so the kind comes from the call's name.
CREATE TEMP TABLE sync_call (pid, correlation, kind, PRIMARY KEY (pid, correlation)) WITHOUT ROWID;
INSERT OR IGNORE INTO sync_call
SELECT pid, correlation,
	CASE WHEN name GLOB '*StreamWaitEvent*' THEN 2 WHEN name GLOB '*Event*' THEN 1
		WHEN name GLOB '*Stream*' THEN 3 ELSE 4 END
FROM import_calls
WHERE name GLOB '*Synchronize*' OR name GLOB '*StreamWaitEvent*' OR name GLOB '*EventQuery*'
	OR name GLOB '*StreamQuery*';

CREATE TEMP VIEW import_syncs AS
SELECT start, [end] AS stop, globalPid >> 24 & 0xffffff AS pid, NULL AS tid,
	(SELECT kind FROM sync_call c
		WHERE c.pid = globalPid >> 24 & 0xffffff AND c.correlation = +correlationId) AS kind,
	correlationId AS correlation, contextId AS context, streamId AS stream, eventId AS event
FROM CUPTI_ACTIVITY_KIND_SYNCHRONIZATION;

CREATE TEMP VIEW import_overheads AS
SELECT start, [end] AS stop, globalTid >> 24 & 0xffffff AS pid,
	nullif(globalTid & 0xffffff, 0) AS tid, (SELECT value FROM StringIds WHERE id = nameId) AS name
FROM (SELECT * FROM PROFILER_OVERHEAD UNION ALL SELECT * FROM CUPTI_ACTIVITY_KIND_OVERHEAD);

-- Only the GPUs that did work. Older files do not map each process's devices, only the profiler's.
CREATE TEMP VIEW import_devices AS
SELECT used.pid, used.device, iif(uuid GLOB '[GM][PI][UG]-*', '', 'GPU-') || nullif(uuid, '') AS uuid,
	name, totalMemory AS memory, smCount AS multiprocessors, computeMajor AS compute_major,
	computeMinor AS compute_minor
FROM (SELECT DISTINCT pid, device FROM import_ops) used
JOIN TARGET_INFO_GPU g ON g.id = coalesce(
	(SELECT gpuId FROM TARGET_INFO_CUDA_DEVICE d WHERE d.pid = used.pid AND cudaId = used.device),
	(SELECT id FROM TARGET_INFO_GPU WHERE cuDevice = used.device), used.device);

CREATE TEMP VIEW import_streams AS
SELECT processId AS pid, contextId AS context, streamId AS stream, priority,
	CASE flag WHEN 1 THEN 'default' WHEN 2 THEN 'non-blocking' WHEN 3 THEN 'null' END AS kind
FROM TARGET_INFO_CUDA_STREAM;

-- NVTX

CREATE TEMP TABLE nvtx_domain (pid, id, name, PRIMARY KEY (pid, id)) WITHOUT ROWID;
INSERT OR IGNORE INTO nvtx_domain
SELECT globalTid >> 24 & 0xffffff, domainId,
	ifnull(text, (SELECT value FROM StringIds WHERE id = textId))
FROM NVTX_EVENTS WHERE eventType = 75;

CREATE TEMP VIEW nvtx AS
SELECT eventType AS type, start, ifnull([end], start) AS stop, globalTid >> 24 & 0xffffff AS pid,
	globalTid & 0xffffff AS tid, endGlobalTid & 0xffffff AS end_tid, [end] IS NULL AS is_open,
	ifnull(text, (SELECT value FROM StringIds WHERE id = textId)) AS name, sequence,
	ifnull((SELECT d.name FROM nvtx_domain d
			WHERE d.pid = globalTid >> 24 & 0xffffff AND d.id = +domainId),
		'domain ' || nullif(domainId, 0)) AS domain
FROM NVTX_EVENTS;

CREATE TEMP VIEW import_nested_ranges AS SELECT * FROM nvtx WHERE type = 59;
CREATE TEMP VIEW import_free_ranges AS SELECT * FROM nvtx WHERE type = 60;
CREATE TEMP VIEW import_marks AS SELECT * FROM nvtx WHERE type = 34;
CREATE TEMP VIEW import_labels AS SELECT * FROM nvtx WHERE type = 39;

-- CPU

-- Classes 31 and 32 only mark where tracing began and ended.
CREATE TEMP VIEW import_os_calls AS
SELECT start, [end] AS stop, globalTid >> 24 & 0xffffff AS pid, globalTid & 0xffffff AS tid,
	(SELECT value FROM StringIds WHERE id = nameId) AS name, ifnull(nullif(callchainId, 0), -1) AS chain
FROM OSRT_API WHERE ifnull(eventClass, 0) NOT IN (31, 32);

CREATE TEMP VIEW import_switches AS
SELECT start, start AS stop, globalTid >> 24 & 0xffffff AS pid, globalTid & 0xffffff AS tid, cpu,
	isSchedIn AS is_in, sequence
FROM SCHED_EVENTS;

-- A row that stands for no cycles is not a sample of time on a CPU.
CREATE TEMP VIEW import_samples AS
SELECT start, start AS stop, globalTid >> 24 & 0xffffff AS pid, globalTid & 0xffffff AS tid, cpu,
	id AS chain
FROM COMPOSITE_EVENTS WHERE cpuCycles IS NOT 0;

CREATE TEMP VIEW chain_entry AS
SELECT *, (SELECT value FROM StringIds s WHERE s.id = symbol) AS symbol_name,
	(SELECT value FROM StringIds s WHERE s.id = module) AS module_name
FROM (SELECT 0 AS is_sample, * FROM OSRT_CALLCHAINS UNION ALL SELECT 1, * FROM SAMPLING_CALLCHAINS);

-- Where unwinding gave up there is an entry such as "[Max depth]", with that for its module too.
CREATE TEMP VIEW frame AS
SELECT is_sample, id AS chain, stackDepth AS depth, iif(is_gap, 3, kernelMode IS 1) AS kind,
	iif(is_gap OR is_address, NULL, symbol_name) AS function,
	CASE WHEN is_gap OR module_name = '[Unknown]' THEN NULL
		WHEN module_name = '[kernel.kallsyms]' THEN '[kernel]' ELSE module_name END AS module,
	iif(is_address, originalIP, NULL) AS address
FROM (
	SELECT *, symbol_name GLOB '[[]*]' AND symbol_name IS module_name AS is_gap,
		symbol_name GLOB '0x*' AS is_address
	FROM chain_entry);

CREATE TEMP VIEW import_os_call_frames AS SELECT * FROM frame WHERE is_sample = 0;
CREATE TEMP VIEW import_sample_frames AS SELECT * FROM frame WHERE is_sample = 1;
