/*
 * Events come in no order, and what describes them may follow them. So the wanted values go into a
 * temporary database first, and import_pytorch.sql makes sense of them there.
 */
#include "correlate/import_pytorch.h"

#include "correlate/import_json.h"

#define EVENTS "/traceEvents"

/* clang-format off */
static const char staging_sql[] =
	"PRAGMA journal_mode = OFF; PRAGMA cache_size = -16384; BEGIN;"
	"CREATE TABLE event (name, pid, pid_name, tid, tid_name, ts, dur, label, correlation, device,"
	" context, stream, bytes, event, graph, graph_node, registers, shared, grid_x, grid_y, grid_z,"
	" block_x, block_y, block_z, category);"
	"CREATE TABLE device (id, name, memory, multiprocessors, compute_major, compute_minor);"
	"CREATE TABLE header (base_time, host, rank, world_size)";

/*
 * Flows only repeat the correlation ids. Older traces name their categories otherwise, and those of
 * the autograd profiler have none.
 */
static const char event_sql[] =
	"INSERT INTO event SELECT :name, :pid, :pid_name, :tid, :tid_name, :ts, :dur, :label,"
	" :correlation, :device, :context, :stream, :bytes, :event, :graph, :graph_node, :registers,"
	" :shared, :grid_x, :grid_y, :grid_z, :block_x, :block_y, :block_z,"
	" CASE WHEN :ph = 'M' THEN :name WHEN :pid_name = 'CPU functions' THEN 'cpu_op'"
	" ELSE CASE lower(:cat)"
	"  WHEN 'operator' THEN 'cpu_op' WHEN 'runtime' THEN 'cuda_runtime'"
	"  WHEN 'memcpy' THEN 'gpu_memcpy' WHEN 'memset' THEN 'gpu_memset' ELSE lower(:cat) END END"
	" WHERE :ph IN ('X', 'M')";
/* clang-format on */

static const struct import_json_field event_fields[] = {
	{ EVENTS "[]", JSON_ROW, NULL },
	{ EVENTS "[]/ph", JSON_TEXT, ":ph" },
	{ EVENTS "[]/cat", JSON_TEXT, ":cat" },
	{ EVENTS "[]/name", JSON_TEXT, ":name" },
	{ EVENTS "[]/pid", JSON_ID, ":pid" },
	{ EVENTS "[]/tid", JSON_ID, ":tid" },
	{ EVENTS "[]/ts", JSON_MICROSECONDS, ":ts" },
	{ EVENTS "[]/dur", JSON_MICROSECONDS, ":dur" },
	{ EVENTS "[]/args/name", JSON_TEXT, ":label" },
	{ EVENTS "[]/args/correlation", JSON_INTEGER, ":correlation" },
	{ EVENTS "[]/args/device", JSON_INTEGER, ":device" },
	{ EVENTS "[]/args/context", JSON_INTEGER, ":context" },
	{ EVENTS "[]/args/stream", JSON_INTEGER, ":stream" },
	{ EVENTS "[]/args/bytes", JSON_INTEGER, ":bytes" },
	{ EVENTS "[]/args/wait_on_cuda_event_id", JSON_INTEGER, ":event" },
	{ EVENTS "[]/args/graph id", JSON_INTEGER, ":graph" },
	{ EVENTS "[]/args/graph node id", JSON_INTEGER, ":graph_node" },
	{ EVENTS "[]/args/registers per thread", JSON_INTEGER, ":registers" },
	{ EVENTS "[]/args/shared memory", JSON_INTEGER, ":shared" },
	{ EVENTS "[]/args/grid[]", JSON_TRIPLE, ":grid_x" },
	{ EVENTS "[]/args/block[]", JSON_TRIPLE, ":block_x" },
	{ 0 },
};

static const struct import_json_field device_fields[] = {
	{ "/deviceProperties[]", JSON_ROW, NULL },
	{ "/deviceProperties[]/id", JSON_INTEGER, ":id" },
	{ "/deviceProperties[]/name", JSON_TEXT, ":name" },
	{ "/deviceProperties[]/totalGlobalMem", JSON_INTEGER, ":memory" },
	{ "/deviceProperties[]/numSms", JSON_INTEGER, ":multiprocessors" },
	{ "/deviceProperties[]/computeMajor", JSON_INTEGER, ":major" },
	{ "/deviceProperties[]/computeMinor", JSON_INTEGER, ":minor" },
	{ 0 },
};

static const struct import_json_field header_fields[] = {
	{ "", JSON_ROW, NULL },
	{ "/baseTimeNanoseconds", JSON_INTEGER, ":base_time" },
	{ "/host_name", JSON_TEXT, ":host" },
	{ "/distributedInfo/rank", JSON_INTEGER, ":rank" },
	{ "/distributedInfo/world_size", JSON_INTEGER, ":world_size" },
	{ 0 },
};

static const struct import_json_table tables[] = {
	{ event_sql, event_fields },
	{ "INSERT INTO device VALUES (:id, :name, :memory, :multiprocessors, :major, :minor)",
	  device_fields },
	{ "INSERT INTO header VALUES (:base_time, :host, :rank, :world_size)", header_fields },
};

static const unsigned char import_pytorch_sql[] = {
#include "import_pytorch.sql.inc"
	0
};

void import_pytorch_present(struct import *import)
{
	import_connect(import, "", SQLITE_OPEN_READWRITE);
	import_script(import, staging_sql);
	import_json_read(import, tables, ARRAY_SIZE(tables), EVENTS);
	import_script(import, (const char *)import_pytorch_sql);

	sqlite3_stmt *const known = import_prepare(import, "SELECT 1 FROM known_event");

	if (!import_step(import, known))
		import_reject(import, IMPORT_FOREIGN);
	(void)sqlite3_finalize(known);
}
