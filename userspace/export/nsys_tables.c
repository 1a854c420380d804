#include "userspace/export/nsys_tables.h"

#include <stddef.h>

#include "userspace/report/common.h"

/* clang-format off */

#define ACTIVITY(kind) "CUPTI_ACTIVITY_KIND_" kind
#define META(key) "(SELECT value FROM meta WHERE key = '" key "')"

/* An id in StringIds, which is written last from all that were interned. */
#define STRING(text) " intern(ifnull(" text ", '')) + 1 "

#define GLOBAL_ID(pid, tid) \
	" (1 << 48) | ((ifnull(" pid ", 0) & 0xffffff) << 24) | (ifnull(" tid ", 0) & 0xffffff) "
#define GLOBAL_PID GLOBAL_ID("pid", "0") "AS globalPid "
#define GLOBAL_TID GLOBAL_ID("pid", "tid") "AS globalTid "
#define INTERVAL " start_ns AS start, end_ns AS [end] "

#define NO_ID "4294967295"
#define MEMORY_KIND(memory) \
	" CASE " memory " WHEN 'pageable' THEN 0 WHEN 'pinned' THEN 1 WHEN 'device' THEN 2" \
	" WHEN 'array' THEN 3 WHEN 'managed' THEN 4 WHEN 'device-static' THEN 5" \
	" WHEN 'managed-static' THEN 6 ELSE 7 END "

#define SELECT_ON_GPU \
	"SELECT" INTERVAL ", ifnull(gpu_id, 0) AS deviceId, context AS contextId," \
	" NULL AS greenContextId, ifnull(stream, " NO_ID ") AS streamId," \
	" ifnull((SELECT correlation_id FROM cuda_calls WHERE call_id = op.call_id), 0)" \
	"  AS correlationId," GLOBAL_PID
#define FROM_OPS(kind) \
	" FROM gpu_ops AS op WHERE kind = '" kind "' AND" SQL_OP_IS_CHOSEN "ORDER BY start_ns"

#define IS_CHOSEN_INSTANT(time) \
	" (:all_time OR in_window(" time ", " time "))" \
	" AND (:all_threads OR thread_id IN chosen_threads) "

#define SELECT_CHAINS(id, from) \
	"SELECT " id " AS id," \
	STRING("CASE WHEN kind = 'truncated' THEN '[Broken backtraces]'" \
	       " ELSE ifnull(function, printf('0x%x', address)) END") "AS symbol," \
	STRING("iif(kind = 'truncated', '[Broken backtraces]', coalesce(module, file, '[Unknown]'))") \
	" AS module, kind = 'kernel' AS kernelMode, 0 AS thumbCode," \
	" function IS NULL AND kind != 'truncated' AS unresolved, NULL AS specialEntry," \
	" address AS originalIP, NULL AS unwindMethod, depth AS stackDepth " \
	"FROM " from " CROSS JOIN stack_frames USING (stack_id)"

#define SELECT_PAIRS(pairs) \
	"SELECT column1 AS name, column2 AS value FROM (VALUES " pairs ") WHERE column2 NOT NULL"
#define SELECT_ENUM(prefix, rows) \
	"SELECT column1 AS id, '" prefix "' || column2 AS name, column3 AS label" \
	" FROM (VALUES " rows ")"

const char *const nsys_setup[] = {
	"CREATE TEMP TABLE copy_kind AS " SELECT_ENUM("CUDA_MEMCPY_KIND_",
		"(0, 'UNKNOWN', 'Unknown'), (1, 'HTOD', 'Host-to-Device'), (2, 'DTOH', 'Device-to-Host'),"
		"(3, 'HTOA', 'Host-to-Array'), (4, 'ATOH', 'Array-to-Host'), (5, 'ATOA', 'Array-to-Array'),"
		"(6, 'ATOD', 'Array-to-Device'), (7, 'DTOA', 'Device-to-Array'),"
		"(8, 'DTOD', 'Device-to-Device'), (9, 'HTOH', 'Host-to-Host'), (10, 'PTOP', 'Peer-to-Peer'),"
		"(11, 'UVM_HTOD', 'Unified Host-to-Device'), (12, 'UVM_DTOH', 'Unified Device-to-Host'),"
		"(13, 'UVM_DTOD', 'Unified Device-to-Device')"),

	"CREATE TEMP TABLE runtime_call (thread_id, correlation_id,"
	" PRIMARY KEY (thread_id, correlation_id)) WITHOUT ROWID",
	"INSERT OR IGNORE INTO runtime_call"
	" SELECT thread_id, correlation_id FROM cuda_calls WHERE api = 'runtime'",

	"CREATE TEMP TABLE chosen_sample AS SELECT pid, tid, time_ns, cpu, stack_id FROM samples"
	" WHERE" IS_CHOSEN_INSTANT("time_ns") "ORDER BY time_ns",

	"CREATE TEMP VIEW nvtx_event AS"
	" SELECT thread_id, pid, tid, start_ns, end_ns, iif(style = 'push-pop', 59, 60) AS type, name,"
	"  domain, iif(style = 'push-pop', NULL, end_thread_id) AS end_thread_id, depth"
	" FROM nvtx_ranges"
	" UNION ALL SELECT thread_id, pid, tid, time_ns, time_ns, 34, name, domain, NULL, NULL"
	" FROM nvtx_marks",

	NULL,
};

/* Domains are created, and threads named, by events of their own. */
static const char nvtx_sql[] =
	"WITH chosen AS NOT MATERIALIZED (SELECT * FROM nvtx_event WHERE" SQL_IS_CHOSEN "),"
	"event AS ("
	"  SELECT pid, min(tid) AS tid, 0 AS start_ns, NULL AS end_ns, 75 AS type, domain AS name,"
	"    domain, NULL AS end_thread_id, NULL AS depth"
	"  FROM chosen WHERE domain NOT NULL GROUP BY pid, domain"
	"  UNION ALL SELECT pid, tid, 0, NULL, 39, label, NULL, NULL, NULL FROM threads"
	"  WHERE label NOT NULL AND thread_id IN chosen_threads"
	"  UNION ALL SELECT pid, tid, start_ns, iif(type = 34, NULL, end_ns), type, name, domain,"
	"    end_thread_id, depth FROM chosen"
	")"
	"SELECT" INTERVAL ", type AS eventType, NULL AS rangeId, NULL AS category, NULL AS color,"
	"  ifnull(name, '') AS text," GLOBAL_TID ","
	"  (SELECT" GLOBAL_ID("pid", "tid") "FROM threads WHERE thread_id = end_thread_id)"
	"    AS endGlobalTid,"
	"  NULL AS textId, ifnull(intern(domain) + 1, 0) AS domainId, NULL AS uint64Value,"
	"  NULL AS int64Value, NULL AS doubleValue, NULL AS uint32Value, NULL AS int32Value,"
	"  NULL AS floatValue, NULL AS jsonTextId, NULL AS jsonText, NULL AS binaryData "
	"FROM event ORDER BY start_ns, type != 75, depth";

const struct nsys_table nsys_tables[] = {
	/* A driver call inside a runtime call gives up its id, so that work joins one launch. */
	{ ACTIVITY("RUNTIME"),
	  "SELECT" INTERVAL ", api = 'driver' AS eventClass," GLOBAL_TID ","
	  " iif(api = 'driver' AND EXISTS (SELECT 1 FROM runtime_call AS r"
	  "  WHERE r.thread_id = +c.thread_id AND r.correlation_id = +c.correlation_id),"
	  "  NULL, correlation_id) AS correlationId,"
	  STRING("name") "AS nameId, ifnull(ret, 0) AS returnValue, NULL AS callchainId "
	  "FROM cuda_calls AS c WHERE" SQL_IS_CHOSEN "ORDER BY start_ns", NULL },
	{ ACTIVITY("KERNEL"),
	  SELECT_ON_GPU "," STRING("name") "AS demangledName,"
	  STRING("base_name(name)") "AS shortName," STRING("symbol") "AS mangledName,"
	  " 0 AS launchType, NULL AS cacheConfig, ifnull(registers, 0) AS registersPerThread,"
	  " ifnull(grid_x, 0) AS gridX, ifnull(grid_y, 0) AS gridY, ifnull(grid_z, 0) AS gridZ,"
	  " ifnull(block_x, 0) AS blockX, ifnull(block_y, 0) AS blockY, ifnull(block_z, 0) AS blockZ,"
	  " ifnull(static_shared_bytes, 0) AS staticSharedMemory,"
	  " ifnull(dynamic_shared_bytes, 0) AS dynamicSharedMemory, 0 AS localMemoryPerThread,"
	  " 0 AS localMemoryTotal, 0 AS gridId, NULL AS sharedMemoryExecuted,"
	  " graph_node_id AS graphNodeId, NULL AS sharedMemoryLimitConfig, graph_id AS graphId"
	  FROM_OPS("kernel"), NULL },
	{ ACTIVITY("MEMCPY"),
	  SELECT_ON_GPU ", bytes,"
	  " ifnull((SELECT id FROM copy_kind WHERE label = substr(op.name, 8)), 0) AS copyKind,"
	  " NULL AS deprecatedSrcId," MEMORY_KIND("source_memory") "AS srcKind,"
	  MEMORY_KIND("destination_memory") "AS dstKind, NULL AS srcDeviceId, NULL AS srcContextId,"
	  " NULL AS dstDeviceId, NULL AS dstContextId, NULL AS migrationCause,"
	  " graph_node_id AS graphNodeId, NULL AS virtualAddress" FROM_OPS("memcpy"), NULL },
	{ ACTIVITY("MEMSET"),
	  SELECT_ON_GPU ", NULL AS value, bytes, graph_node_id AS graphNodeId,"
	  MEMORY_KIND("destination_memory") "AS memKind" FROM_OPS("memset"), NULL },
	{ ACTIVITY("GRAPH_TRACE"),
	  SELECT_ON_GPU ", graph_id AS graphId, NULL AS graphExecId" FROM_OPS("graph"), NULL },
	{ ACTIVITY("SYNCHRONIZATION"),
	  SELECT_ON_GPU ", CASE kind WHEN 'event' THEN 1 WHEN 'stream-wait-event' THEN 2"
	  "  WHEN 'stream' THEN 3 WHEN 'context' THEN 4 ELSE 0 END AS syncType,"
	  " ifnull(event, " NO_ID ") AS eventId "
	  "FROM gpu_syncs AS op WHERE" SQL_OP_IS_CHOSEN "ORDER BY start_ns", NULL },
	{ "NVTX_EVENTS", nvtx_sql, NULL },

	{ "OSRT_API",
	  "SELECT" INTERVAL ", 27 AS eventClass," GLOBAL_TID ","
	  STRING("ifnull(function, name)") "AS nameId, ifnull(ret, 0) AS returnValue,"
	  " 0 AS nestingLevel, ifnull(stack_id, 0) AS callchainId "
	  "FROM syscalls WHERE" SQL_IS_CHOSEN "ORDER BY start_ns", NULL },
	{ "OSRT_CALLCHAINS",
	  SELECT_CHAINS("stack_id", "(SELECT DISTINCT stack_id FROM syscalls WHERE" SQL_IS_CHOSEN ")"),
	  "id, stackDepth" },
	{ "COMPOSITE_EVENTS",
	  "SELECT rowid AS id, time_ns AS start, cpu, 1 AS threadState," GLOBAL_TID ","
	  " 1 AS cpuCycles FROM chosen_sample", "id" },
	{ "SAMPLING_CALLCHAINS", SELECT_CHAINS("s.rowid", "chosen_sample AS s"), "id, stackDepth" },
	{ "SCHED_EVENTS",
	  "SELECT iif(column1, start_ns, end_ns) AS start, cpu, column1 AS isSchedIn," GLOBAL_TID
	  "FROM thread_states CROSS JOIN (VALUES (0), (1))"
	  " WHERE state = 'running' AND" SQL_IS_CHOSEN "ORDER BY 1, 3", NULL },

	{ "PROCESSES",
	  "SELECT" GLOBAL_PID ", pid, max(comm) AS name FROM processes"
	  " WHERE process_id IN (SELECT process_id FROM threads WHERE traced"
	  "  AND thread_id IN chosen_threads) GROUP BY pid", NULL },
	{ "ThreadNames",
	  "SELECT" STRING("max(comm)") "AS nameId, NULL AS priority," GLOBAL_TID "FROM threads"
	  " WHERE traced AND thread_id IN chosen_threads GROUP BY pid, tid", NULL },
	{ "TARGET_INFO_GPU",
	  "SELECT 0 AS vmId, gpu_id AS id, name, NULL AS busLocation, memory_bytes AS totalMemory,"
	  " NULL AS memoryBandwidth, NULL AS clockRate, multiprocessors AS smCount,"
	  " iif(uuid GLOB 'GPU-*', substr(uuid, 5), uuid) AS uuid, NULL AS chipName,"
	  " gpu_id AS cuDevice, compute_major AS computeMajor, compute_minor AS computeMinor "
	  "FROM gpus", NULL },
	{ "TARGET_INFO_CUDA_DEVICE",
	  "SELECT DISTINCT gpu_id AS gpuId, gpu_id AS cudaId, pid FROM gpu_ops AS op"
	  " WHERE" SQL_OP_IS_CHOSEN, NULL },
	{ "TARGET_INFO_SESSION_START_TIME",
	  "SELECT value AS utcEpochNs,"
	  " strftime('%Y-%m-%dT%H:%M:%S', value / 1000000000, 'unixepoch') AS utcTime,"
	  " NULL AS localTime FROM meta WHERE key = 'start_wall_ns'", NULL },
	{ "TARGET_INFO_SYSTEM_ENV",
	  SELECT_PAIRS("('Hostname', " META("host") "), ('CpuCores', " META("cpus") "),"
		       "('CpuArchitecture', " META("arch") ")"), NULL },
	{ "ANALYSIS_DETAILS",
	  "SELECT 1 << 48 AS globalVid, value AS duration, 0 AS startTime, value AS stopTime"
	  " FROM meta WHERE key = 'duration_ns'", NULL },
	/* The version is that of the layout which these tables follow. */
	{ "META_DATA_EXPORT",
	  SELECT_PAIRS("('EXPORT_PRODUCT_NAME', 'gtrace'), ('EXPORT_SCHEMA_VERSION', '3.20.2')"), NULL },

	{ "ENUM_CUDA_MEMCPY_OPER", "SELECT * FROM copy_kind", "id" },
	{ "ENUM_CUDA_MEM_KIND", SELECT_ENUM("CUDA_MEMOPR_MEMORY_KIND_",
	  "(0, 'PAGEABLE', 'Pageable'), (1, 'PINNED', 'Pinned'), (2, 'DEVICE', 'Device'),"
	  "(3, 'ARRAY', 'Array'), (4, 'MANAGED', 'Managed'), (5, 'DEVICE_STATIC', 'Device Static'),"
	  "(6, 'MANAGED_STATIC', 'Managed Static'), (7, 'UNKNOWN', 'Unknown')"), "id" },
	{ "ENUM_CUDA_KERNEL_LAUNCH_TYPE",
	  SELECT_ENUM("CUDA_KERNEL_LAUNCH_TYPE_", "(0, 'UNKNOWN', 'Unknown')"), "id" },
	{ "ENUM_CUPTI_SYNC_TYPE", SELECT_ENUM("CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_",
	  "(0, 'UNKNOWN', 'Unknown'), (1, 'EVENT_SYNCHRONIZE', 'Event sync'),"
	  "(2, 'STREAM_WAIT_EVENT', 'Stream wait sync'), (3, 'STREAM_SYNCHRONIZE', 'Stream sync'),"
	  "(4, 'CONTEXT_SYNCHRONIZE', 'Context sync')"), "id" },

	{ "StringIds",
	  "WITH RECURSIVE number (id) AS ("
	  "  SELECT 1 UNION ALL SELECT id + 1 FROM number WHERE interned(id) NOT NULL"
	  ") SELECT id, interned(id - 1) AS value FROM number WHERE value NOT NULL", "id" },
	{ 0 },
};
/* clang-format on */
