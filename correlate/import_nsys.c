#include "correlate/import_nsys.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "correlate/format.h"
#include "correlate/sqlite_file.h"

/* clang-format off */
#define ACTIVITY(kind) "CUPTI_ACTIVITY_KIND_" kind
#define GPU_COLUMNS "start end deviceId contextId streamId correlationId globalPid "
#define CHAIN_COLUMNS "id stackDepth symbol module kernelMode originalIP"

/* All that import_nsys.sql may read. Which of these exist depends on the version and the job. */
static const struct table {
	const char *name;
	const char *columns;
} tables[] = {
	{ "StringIds", "id value" },
	{ ACTIVITY("RUNTIME"), "start end eventClass globalTid correlationId nameId returnValue" },
	{ ACTIVITY("KERNEL"), GPU_COLUMNS "demangledName shortName graphId graphNodeId gridX gridY "
		"gridZ blockX blockY blockZ registersPerThread staticSharedMemory dynamicSharedMemory" },
	{ ACTIVITY("MEMCPY"), GPU_COLUMNS "bytes copyKind srcKind dstKind graphNodeId" },
	{ ACTIVITY("MEMSET"), GPU_COLUMNS "bytes memKind graphNodeId" },
	{ ACTIVITY("GRAPH_TRACE"), GPU_COLUMNS "graphId" },
	{ ACTIVITY("SYNCHRONIZATION"), GPU_COLUMNS "eventId" },
	{ ACTIVITY("OVERHEAD"), "start end globalTid nameId" },
	{ "PROFILER_OVERHEAD", "start end globalTid nameId" },
	{ "NVTX_EVENTS", "start end eventType text textId globalTid endGlobalTid domainId" },
	{ "OSRT_API", "start end eventClass globalTid nameId callchainId" },
	{ "OSRT_CALLCHAINS", CHAIN_COLUMNS },
	{ "SCHED_EVENTS", "start cpu isSchedIn globalTid" },
	{ "COMPOSITE_EVENTS", "id start cpu globalTid cpuCycles" },
	{ "SAMPLING_CALLCHAINS", CHAIN_COLUMNS },
	{ "PROCESSES", "globalPid name" },
	{ "ThreadNames", "globalTid nameId" },
	{ "TARGET_INFO_GPU", "id name uuid cuDevice totalMemory smCount computeMajor computeMinor" },
	{ "TARGET_INFO_CUDA_DEVICE", "gpuId cudaId pid" },
	{ "TARGET_INFO_CUDA_STREAM", "processId contextId streamId priority flag" },
	{ "TARGET_INFO_SESSION_START_TIME", "utcEpochNs" },
	{ "TARGET_INFO_SYSTEM_ENV", "name value" },
	{ "ANALYSIS_DETAILS", "duration" },
	{ "DIAGNOSTIC_EVENT", "severity text" },
	{ "META_DATA_CAPTURE", "name value" },
	{ "META_DATA_EXPORT", "name value" },
	{ "EXPORT_META_DATA", "name value" },
};

/* Only plain tables count: a view or a virtual table of the file's could run anything. */
static const char has_column_sql[] =
	"SELECT 1 FROM main.sqlite_schema t, pragma_table_info(t.name, 'main') c"
	" WHERE t.type = 'table' AND t.rootpage > 0 AND t.name = ?1 COLLATE NOCASE"
	" AND c.name = ?2 COLLATE NOCASE";
/* clang-format on */

static const unsigned char import_nsys_sql[] = {
#include "import_nsys.sql.inc"
	0
};

bool import_nsys_recognises(const char *head)
{
	return strcmp(head, SQLITE_FILE_MAGIC) == 0;
}

static void check_header(struct import *import, int fd)
{
	struct sqlite_file file;
	const int error = sqlite_file_inspect(fd, &file);

	if (error == -EILSEQ || (!error && file.is_cut_off))
		import_reject(import, IMPORT_CUT_OFF);
	else if (error)
		import_fail(import, error);
	else if (file.application_id == TIMELINE_APPLICATION_ID)
		import_reject(import, "is a gzipped gtrace trace; unpack it with gunzip");
}

/* Immutable, so that SQLite neither looks for a journal beside the file nor leaves one there. */
static void open_in_place(struct import *import)
{
	const char *const path = import->source->path;
	sqlite3_str *const uri = sqlite3_str_new(NULL);

	sqlite3_str_appendall(uri, *path == '/' ? "file:" : "file:./");
	for (const char *c = path; *c; c++)
		sqlite3_str_appendf(uri, "%%%02x", (unsigned char)*c);
	sqlite3_str_appendall(uri, "?immutable=1");

	char *const name = sqlite3_str_finish(uri);

	if (!name)
		import_fail(import, -ENOMEM);
	check_header(import, import->source->fd);
	import_connect(import, name, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
	sqlite3_free(name);
}

static void unpack(struct import *import, int fd)
{
	unsigned char chunk[IMPORT_CHUNK_SIZE];

	for (size_t length; (length = import_stream_read(import, chunk));) {
		for (size_t done = 0; done < length && !import->error;) {
			const ssize_t written = write(fd, chunk + done, length - done);

			if (written >= 0)
				done += (size_t)written;
			else if (errno != EINTR)
				import_fail(import, -errno);
		}
	}
}

static void open_unpacked(struct import *import)
{
	const int fd = sqlite_file_open_nameless(SQLITE_OPEN_READONLY, &import->db);

	if (fd < 0) {
		import_fail(import, fd);
		return;
	}
	unpack(import, fd);
	check_header(import, fd);
	import_fail(import, sqlite_file_leave_wal_mode(fd));
	(void)close(fd);
	import_guard(import);
}

static bool has_column(struct import *import, sqlite3_stmt *probe, const char *table,
		       const char *column, int length)
{
	const bool found =
		import_check(import, sqlite3_bind_text(probe, 1, table, -1, SQLITE_STATIC)) &&
		import_check(import, sqlite3_bind_text(probe, 2, column, length, SQLITE_STATIC)) &&
		import_step(import, probe);

	/* This only repeats the step's result. */
	(void)sqlite3_reset(probe);
	return found;
}

/* Hides the table behind a view that has all the columns, and is empty if the table is missing. */
static void complete_table(struct import *import, sqlite3_stmt *probe, const struct table *table)
{
	sqlite3_str *const text = sqlite3_str_new(NULL);
	bool exists = false;

	sqlite3_str_appendf(text, "CREATE TEMP VIEW %s AS SELECT ", table->name);
	for (const char *column = table->columns; *column;) {
		const int length = (int)strcspn(column, " ");
		const bool found = has_column(import, probe, table->name, column, length);

		sqlite3_str_appendf(text, "%s[%.*s], ", found ? "" : "NULL AS ", length, column);
		exists |= found;
		column += length + (column[length] == ' ');
	}
	if (exists)
		sqlite3_str_appendf(text, "rowid AS sequence FROM main.%s", table->name);
	else
		sqlite3_str_appendall(text, "NULL AS sequence WHERE 0");

	char *const sql = sqlite3_str_finish(text);

	import_script(import, sql);
	sqlite3_free(sql);
}

void import_nsys_present(struct import *import)
{
	if (gzdirect(import->stream))
		open_in_place(import);
	else
		open_unpacked(import);

	sqlite3_stmt *const probe = import_prepare(import, has_column_sql);

	if (probe && !has_column(import, probe, "StringIds", "value", -1))
		import_reject(import, IMPORT_FOREIGN);
	for (size_t i = 0; probe && i < ARRAY_SIZE(tables); i++)
		complete_table(import, probe, &tables[i]);
	(void)sqlite3_finalize(probe);
	import_script(import, (const char *)import_nsys_sql);
}
