#include "userspace/diff/comparison.h"

#include <errno.h>

#include "correlate/macros.h"
#include "userspace/diff/doubts.h"
#include "userspace/diff/transfer.h"
#include "userspace/message.h"

/* A change is noise unless it reaches both a time and a share of the whole. */
#define HOST_FLOOR_NS      1000000
#define HOST_FLOOR_PERCENT 1.0
#define GPU_FLOOR_NS       100000
#define GPU_FLOOR_PERCENT  0.1

/* clang-format off */
static const char *const create_sql[] = {
	"CREATE TEMP TABLE figure (side, topic, domain, name, count INTEGER, total_ns INTEGER,"
	"  avg_ns, estimated)",
	"CREATE TEMP TABLE rule (topic PRIMARY KEY, is_named, is_wait, is_on_gpu, is_label,"
	"  is_expected, least_ns, share)",
	DOUBTS_CREATE_SQL,
};

#define SQL_SIDE(side, column) " max(" column ") FILTER (WHERE side = " #side ") "
#define SQL_RUN(name) "(SELECT a_total_ns FROM pair WHERE topic = 'run' AND name = '" name "')"

/*
 * Takes B's scale, the gate's percentage, whether there is a gate, and whether topics were named.
 *
 * Where the recording's length was not the job's doing, more work in it is good news, so only
 * averages can tell. New names are set against those that are gone, since they may be the same
 * work renamed.
 */
#define SQL_CHANGE \
	"CREATE TEMP TABLE change AS " \
	"WITH setting (scale, gate, has_gate, has_names, is_window) AS (" \
	"  SELECT %.17g, %.17g, %d, %d, EXISTS (SELECT 1 FROM doubt WHERE code = '" FIXED_WINDOW "')" \
	"), pair AS MATERIALIZED (" \
	"  SELECT topic, domain, name, max(estimated) OR scale <> 1 AS estimated," \
	     SQL_SIDE(0, "count") "AS a_count, round(scale *" SQL_SIDE(1, "count") ") AS b_count," \
	     SQL_SIDE(0, "total_ns") "AS a_total_ns," \
	"    round(scale *" SQL_SIDE(1, "total_ns") ") AS b_total_ns," \
	     SQL_SIDE(0, "avg_ns") "AS a_avg_ns," SQL_SIDE(1, "avg_ns") "AS b_avg_ns" \
	"  FROM figure, setting GROUP BY topic, domain, name" \
	"), weighed AS (" \
	"  SELECT *, ifnull(b_total_ns, 0) - ifnull(a_total_ns, 0) AS delta_ns," \
	"    100.0 * (b_total_ns - a_total_ns) / a_total_ns AS delta_percent," \
	"    100.0 * (b_avg_ns - a_avg_ns) / a_avg_ns AS avg_percent," \
	"    max(least_ns, 1, round(share * ifnull(CASE WHEN topic = 'run' THEN a_total_ns" \
	"      WHEN is_on_gpu THEN " SQL_RUN(GPU_WORK) \
	"      ELSE min(" SQL_RUN(WALL_TIME) ", total(a_total_ns) OVER by_topic) END, 0)))" \
	"      AS floor_ns," \
	"    has_gate AND NOT (is_window AND topic = 'run') AND iif(has_names, is_named," \
	"      NOT is_wait AND (topic, name) <> ('run', '" CPU_TIME "')) AS gated," \
	"    total(iif(a_total_ns IS NULL, b_total_ns, 0)) OVER by_topic AS new_ns," \
	"    max(iif(a_total_ns IS NULL, b_total_ns, 0)) OVER by_topic AS largest_new_ns," \
	"    total(iif(b_total_ns IS NULL, a_total_ns, 0)) OVER by_topic AS gone_ns" \
	"  FROM pair JOIN rule USING (topic), setting WINDOW by_topic AS (PARTITION BY topic)" \
	")" \
	"SELECT *, CASE WHEN a_total_ns IS NULL THEN 'new' WHEN b_total_ns IS NULL THEN 'gone'" \
	"    WHEN abs(delta_ns) < floor_ns THEN 'same' WHEN delta_ns > 0 THEN 'slower'" \
	"    ELSE 'faster' END AS change," \
	"  CASE WHEN NOT gated THEN NULL" \
	"    WHEN a_total_ns IS NULL THEN iif(NOT is_label AND new_ns - gone_ns >= floor_ns" \
	"      AND 100 * (new_ns - gone_ns) > gate * gone_ns" \
	"      AND b_total_ns >= min(floor_ns, largest_new_ns), 'new', NULL)" \
	"    WHEN (is_wait OR NOT is_window) AND delta_ns >= floor_ns" \
	"      AND 100 * delta_ns > gate * a_total_ns THEN 'total'" \
	"    WHEN NOT is_wait AND (b_avg_ns - a_avg_ns) * min(a_count, b_count) >= floor_ns" \
	"      AND 100 * (b_avg_ns - a_avg_ns) > gate * a_avg_ns THEN 'avg' END AS tripped " \
	"FROM weighed"
/* clang-format on */

bool comparison_names_topics(const struct comparison *comparison)
{
	for (size_t i = 0; i < TOPICS; i++) {
		if (comparison->is_named[i])
			return true;
	}
	return false;
}

bool comparison_includes(const struct comparison *comparison, const struct topic *topic)
{
	return comparison->is_named[topic - topics] || !comparison_names_topics(comparison);
}

static int add_rule(const struct comparison *comparison, const struct topic *topic)
{
	struct reader *const results = comparison->readers[SIDE_A];
	uint64_t least_ns = topic->is_on_gpu ? GPU_FLOOR_NS : HOST_FLOOR_NS;
	double percent = topic->is_on_gpu ? GPU_FLOOR_PERCENT : HOST_FLOOR_PERCENT;

	/* Or else the floor would overrule a strict gate. */
	if (comparison->has_gate)
		percent = MIN(percent, comparison->gate_percent);
	if (comparison->has_floor) {
		least_ns = comparison->floor_ns;
		percent = 0;
	}
	return reader_run(
		results,
		reader_prepare(results,
			       "INSERT INTO rule VALUES ('%s', %d, %d, %d, %d, %d, %llu, %.17g)",
			       topic->report.name, comparison->is_named[topic - topics],
			       topic->is_wait, topic->is_on_gpu, topic->is_label,
			       topic->is_expected, (unsigned long long)least_ns, percent / 100));
}

static int measure(const struct comparison *comparison, const struct topic *topic, int side)
{
	struct reader *const reader = comparison->readers[side];
	int err = topic->prepare ? topic->prepare(reader) : 0;

	if (err)
		return err;

	sqlite3_stmt *const rows = reader_prepare(reader, "SELECT %d, '%s', * FROM (%s)", side,
						  topic->report.name, topic->sql);

	err = rows ? reader_bind(reader, rows, ":base_names", comparison->base_names) : -EINVAL;
	if (!err)
		err = transfer_rows(reader, rows, comparison->readers[SIDE_A], "figure");
	sqlite3_finalize(rows);
	return err;
}

/* The floors are shares of the whole run, so that is always measured. */
static int measure_topics(const struct comparison *comparison)
{
	int err = 0;

	for (const struct topic *topic = topics; !err && topic < topics + TOPICS; topic++) {
		if (!comparison_includes(comparison, topic) && topic != topic_find("run"))
			continue;
		err = add_rule(comparison, topic);
		for (int side = 0; !err && side < SIDES; side++)
			err = measure(comparison, topic, side);
	}
	return err;
}

static int count_instances(struct comparison *comparison, int side)
{
	struct reader *const reader = comparison->readers[side];
	sqlite3_stmt *const row = reader_prepare(reader, "%s", topic_instances_sql);
	int result = row ? reader_bind_text(reader, row, ":range", comparison->per) : -EINVAL;

	if (!result)
		result = reader_step(reader, row);
	comparison->instances[side] = result > 0 ? sqlite3_column_double(row, 0) : 0;
	sqlite3_finalize(row);
	if (result < 0 || comparison->instances[side] > 0)
		return MIN(result, 0);
	message_error("--per: %s has no range named '%s' to count; 'gtrace report nvtx' lists them",
		      comparison->paths[side], comparison->per);
	return -ENOENT;
}

static int open_traces(struct comparison *comparison)
{
	int err = 0;

	for (int side = 0; !err && side < SIDES; side++) {
		comparison->readers[side] =
			reader_open(comparison->paths[side], &comparison->filter);
		if (!comparison->readers[side])
			return -EINVAL;
		if (comparison->per)
			err = count_instances(comparison, side);
	}
	return err;
}

int comparison_make(struct comparison *comparison)
{
	int err = open_traces(comparison);
	struct reader *const results = comparison->readers[SIDE_A];
	const double *const instances = comparison->instances;

	for (size_t i = 0; !err && i < ARRAY_SIZE(create_sql); i++)
		err = reader_run(results, reader_prepare(results, "%s", create_sql[i]));
	if (!err)
		err = measure_topics(comparison);
	if (!err)
		err = doubts_of_traces(comparison);
	if (err)
		return err;

	const double scale = comparison->per ? instances[SIDE_A] / instances[SIDE_B] : 1;

	err = reader_run(results,
			 reader_prepare(results, SQL_CHANGE, scale, comparison->gate_percent,
					comparison->has_gate, comparison_names_topics(comparison)));
	return err ? err : doubts_of_changes(comparison);
}

void comparison_close(struct comparison *comparison)
{
	for (int side = 0; side < SIDES; side++)
		reader_close(comparison->readers[side]);
}
