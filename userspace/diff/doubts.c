#include "userspace/diff/doubts.h"

#include <errno.h>

#include "userspace/diff/transfer.h"
#include "userspace/message.h"
#include "userspace/report/common.h"

/* clang-format off */

/* Those that change no count or duration. Any other warning is a doubt, a future one included. */
#define SQL_IS_HARMLESS \
	"(code GLOB 'stacks-*' OR code GLOB 'samples-*' OR code GLOB 'python-*'" \
	"  OR code GLOB 'faults-*' OR code GLOB 'memory-stalls-*' OR code GLOB '*-unavailable'" \
	"  OR code IN ('mappings-lost', 'module-unreadable', 'unwinder-stuck', 'dump-stacks-late'," \
	"    'state-inferred', 'state-contradiction', 'wake-source-unknown', 'trigger-fired'," \
	"    'gpu-repeated', 'gpu-unmatched', 'gpu-clock-step', 'gpu-causality', 'cupti-untested'))"

#define SQL_META(key) "(SELECT value FROM meta WHERE key = '" key "')"

/* Takes the trace's letter, whether --per was given, and the end of --time. */
#define SQL_OF_TRACE \
	"SELECT '%c', *, 0 FROM (" \
	"  SELECT code, min(message)" \
	"    || iif(sum(count) > 0, printf(' (count: %%,d)', sum(count)), '')" \
	"  FROM diagnostics WHERE severity <> 'info' AND NOT" SQL_IS_HARMLESS \
	"    OR code IN ('gpu-head-missing', 'injection-taken') GROUP BY code" \
	"  UNION ALL" \
	"  SELECT 'job-failed'," \
	"    ifnull(comm, 'the job') || ' exited with status ' || max(exit_status)" \
	"      || ', so it may have done only part of its work'" \
	"  FROM processes WHERE traced AND exit_status AND " SQL_META("scope") " IN ('command', 'pids')" \
	"    AND ((ppid, ifnull(host, '')) IN (SELECT pid, ifnull(host, '') FROM processes WHERE traced))" \
	"      IS NOT TRUE HAVING count(*)" \
	"  UNION ALL" \
	"  SELECT '" FIXED_WINDOW "', 'its length was not set by the job, so its totals may be of" \
	" another amount of work; compare them with --per RANGE'" \
	"  WHERE NOT %d AND (" SQL_META("stop_reason") " IN ('duration', 'signal', 'dump')" \
	"    OR " SQL_META("window_offset_ns") " > 0" \
	"    OR " SQL_META("duration_ns") " > %lld)" \
	")"

/* Takes whether there is a gate. */
#define SQL_OF_CHANGES \
	"INSERT INTO doubt " \
	"SELECT NULL, 'no-common-' || topic, CASE" \
	"    WHEN count(a_total_ns) AND count(b_total_ns) THEN 'the traces share no name'" \
	"    WHEN count(a_total_ns) THEN 'only A has rows'" \
	"    WHEN count(b_total_ns) THEN 'only B has rows'" \
	"    ELSE 'neither trace has rows' END || ' in ' || topic, 0 " \
	"FROM rule LEFT JOIN change USING (topic) GROUP BY topic " \
	"HAVING NOT count(a_total_ns + b_total_ns)" \
	"  AND (rule.is_named OR rule.is_expected AND count(name)) " \
	"UNION ALL " \
	"SELECT NULL, 'nothing-comparable'," \
	"  'no row that the gate watches is in both traces and above the noise floor', 0 " \
	"WHERE %d AND NOT EXISTS" \
	"  (SELECT 1 FROM change WHERE gated AND max(a_total_ns, b_total_ns) >= floor_ns)"

/* A job that has no ranks is one. */
static const char ranks_sql[] =
	"SELECT max(count(DISTINCT rank), 1) FROM processes WHERE process_id IN"
	"  (SELECT process_id FROM threads WHERE traced AND thread_id IN chosen_threads)";

#define SQL_OF_RANKS \
	"INSERT INTO doubt VALUES (NULL, 'ranks-differ', 'the number of ranks is %lld in A and %lld" \
	" in B, and totals are summed over them; choose the same with --rank', 0)"

static const char ignore_sql[] =
	"UPDATE doubt SET ignored = 1 WHERE instr(',' || :ignored || ',', ',' || code || ',')";

static const char warnings_sql[] =
	"SELECT ifnull(trace || ': ', '') || message || ' [' || code || ']' FROM doubt ORDER BY rowid";

const struct report doubts_report = {
	.name = "doubts",
	.sql = "SELECT *, rowid AS position, NULL AS process_id, NULL AS thread_id FROM doubt",
	.columns = (const struct column *const[]){
		COLUMN_DATA("trace", COLUMN_TEXT), COLUMN_DATA("code", COLUMN_TEXT),
		COLUMN_DATA("message", COLUMN_TEXT), COLUMN_DATA("ignored", COLUMN_FLAG), NULL,
	},
	.weight = "position",
	.order = "position",
};
/* clang-format on */

static int count_ranks(struct reader *reader, long long *count)
{
	sqlite3_stmt *const row = reader_prepare(reader, "%s", ranks_sql);
	const int result = row ? reader_step(reader, row) : -EINVAL;

	*count = result > 0 ? sqlite3_column_int64(row, 0) : 0;
	sqlite3_finalize(row);
	return result < 0 ? result : 0;
}

/* A rank's file that is missing from a merge would otherwise look like a gain. */
static int compare_ranks(struct reader *const *readers)
{
	long long counts[SIDES];
	int err = 0;

	for (int side = 0; !err && side < SIDES; side++)
		err = count_ranks(readers[side], &counts[side]);
	if (err || counts[SIDE_A] == counts[SIDE_B])
		return err;
	return reader_run(readers[SIDE_A], reader_prepare(readers[SIDE_A], SQL_OF_RANKS,
							  counts[SIDE_A], counts[SIDE_B]));
}

int doubts_of_traces(const struct comparison *comparison)
{
	const long long end_ns = comparison->filter.has_to ? comparison->filter.to_ns : INT64_MAX;
	int err = 0;

	for (int side = 0; !err && side < SIDES; side++) {
		struct reader *const reader = comparison->readers[side];
		sqlite3_stmt *const rows = reader_prepare(reader, SQL_OF_TRACE, 'A' + side,
							  comparison->per != NULL, end_ns);

		err = rows ? transfer_rows(reader, rows, comparison->readers[SIDE_A], "doubt")
			   : -EINVAL;
		sqlite3_finalize(rows);
	}
	return err ?: compare_ranks(comparison->readers);
}

int doubts_of_changes(const struct comparison *comparison)
{
	struct reader *const results = comparison->readers[SIDE_A];
	int err =
		reader_run(results, reader_prepare(results, SQL_OF_CHANGES, comparison->has_gate));

	if (err || !comparison->ignored)
		return err;

	sqlite3_stmt *const ignore = reader_prepare(results, "%s", ignore_sql);

	err = ignore ? reader_bind_text(results, ignore, ":ignored", comparison->ignored) : -EINVAL;
	if (!err)
		err = reader_step(results, ignore);
	sqlite3_finalize(ignore);
	return err;
}

int doubts_warn(const struct comparison *comparison)
{
	struct reader *const results = comparison->readers[SIDE_A];
	sqlite3_stmt *const rows = reader_prepare(results, "%s", warnings_sql);
	int result = rows ? reader_step(results, rows) : -EINVAL;

	for (; result > 0; result = reader_step(results, rows))
		message_warning("%s", reader_text(rows, 0));
	sqlite3_finalize(rows);
	return result;
}
