#include "userspace/report/syscall_parts.h"

/* clang-format off */
#define SQL_PROCESS_KEY " iif(:per_thread, process_id, 0) "
#define SQL_KEYS SQL_PROCESS_KEY "AS process_key," SQL_THREAD_KEY "AS thread_key "

/* Only counting intervals have bytes, so --time takes a share of them even for kept calls. */
static const char sql[] =
	"WITH" SQL_SYSCALL_PARTS("path", "path", ":all_time") "," SQL_CALL_SUMMARY(SQL_PROCESS_KEY)
	", traffic AS ("
	"  SELECT process_key, thread_key, name, sum(faults) AS major_faults,"
	"    sum(fault_ns) AS major_fault_ns, max(share < 1) AS bytes_estimated,"
	"    sum(CAST(round(read_bytes * share) AS INTEGER)) AS read_bytes,"
	"    sum(CAST(round(written_bytes * share) AS INTEGER)) AS written_bytes"
	"  FROM ("
	"    SELECT" SQL_KEYS ", path AS name, 0 AS faults, 0 AS fault_ns,"
	"      ifnull(read_bytes, 0) AS read_bytes, ifnull(written_bytes, 0) AS written_bytes,"
	"      iif(window_cuts(start_ns, end_ns),"
	"        1.0 * window_ns(start_ns, end_ns) / (end_ns - start_ns), 1) AS share"
	"    FROM syscall_totals WHERE path NOT NULL AND" SQL_IS_CHOSEN
	"    UNION ALL"
	"    SELECT" SQL_KEYS ", ifnull(path, '[swap]'), 1, window_ns(start_ns, end_ns), 0, 0, 1"
	"    FROM major_faults WHERE" SQL_IS_CHOSEN
	"  ) GROUP BY 1, 2, 3"
	")"
	"SELECT traffic.*, nullif(process_key, 0) AS process_id,"
	"  nullif(thread_key, 0) AS thread_id,"
	"  ifnull(count, 0) AS count, ifnull(errors, 0) AS errors, ifnull(total_ns, 0) AS total_ns,"
	"  avg_ns, median_ns, min_ns, max_ns, stddev_ns,"
	"  ifnull(unfinished_count, 0) AS unfinished_count,"
	"  total_estimated IS TRUE AS total_estimated,"
	"  median_estimated IS TRUE AS median_estimated,"
	"  CASE WHEN name GLOB '/dev/*' AND (name GLOB '/dev/pt[sm]*' OR name GLOB '/dev/tty*'"
	"      OR name = '/dev/console') THEN 'terminal'"
	"    WHEN name GLOB '/*' OR name = '[swap]' THEN 'file'"
	"    WHEN name GLOB 'pipe:*' THEN 'pipe'"
	"    WHEN name GLOB 'tcp:*' OR name GLOB 'udp:*' OR name GLOB 'unix:*'"
	"      OR name GLOB 'socket:*' THEN 'socket'"
	"    ELSE 'other' END AS kind "
	"FROM traffic LEFT JOIN call_summary USING (process_key, thread_key, name)"
	"WHERE count OR major_faults";
/* clang-format on */

static const struct column bytes_read = { "read_bytes", "Read", COLUMN_BYTES,
					  .estimated_if = "bytes_estimated" };
static const struct column bytes_written = { "written_bytes", "Written", COLUMN_BYTES,
					     .estimated_if = "bytes_estimated" };
static const struct column bytes_estimated = { "bytes_estimated", .type = COLUMN_FLAG };
static const struct column faults = { "major_faults", "Faults", COLUMN_COUNT, .expendable = 2,
				      .sparse = true };
static const struct column fault_time = { "major_fault_ns", "FaultTime", COLUMN_NS,
					  .sparse = true };
static const struct column kind = { "kind", .type = COLUMN_TEXT };
static const struct column name = { "name", "Path", .type = COLUMN_PATH };

static const struct column *const columns[] = {
	&column_percent,
	&column_call_total,
	&column_call_count,
	&column_errors,
	&bytes_read,
	&bytes_written,
	&faults,
	&fault_time,
	COLUMNS_SPREAD,
	COLUMNS_ESTIMATED,
	&bytes_estimated,
	COLUMNS_IDENTITY,
	&kind,
	&name,
	NULL,
};

const struct report report_files = {
	.name = "files",
	.title = "Files, by time in syscalls and major faults",
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_TRACE,
	.weight = "total_ns + major_fault_ns",
	.apart = "kind <> 'file'",
	.apart_title = "Pipes, sockets and terminals, with the wait for the other end",
	.events = "calls on files",
	.events_from = "syscall_totals WHERE path NOT NULL UNION ALL SELECT 1 FROM major_faults",
	.absence_codes = "'syscalls-unavailable', 'syscalls-partial'",
};
