#include "userspace/diff/topics.h"

#include <string.h>

#include "correlate/nccl.h"
#include "userspace/diff/stall_causes.h"
#include "userspace/report/syscall_parts.h"

static const struct column change = { "change", "Change", .type = COLUMN_TEXT };
static const struct column delta = { "delta_ns", "By", COLUMN_NS, .is_change = true,
				     .estimated_if = "estimated" };
static const struct column percent = { "delta_percent", "%", COLUMN_PERCENT, .is_change = true };
static const struct column a_total = { "a_total_ns", "TotalA", COLUMN_NS, .expendable = 1 };
static const struct column b_total = { "b_total_ns", "TotalB", COLUMN_NS, .expendable = 1 };
static const struct column a_count = { "a_count", "CountA", COLUMN_COUNT, .expendable = 3,
				       .sparse = true };
static const struct column b_count = { "b_count", "CountB", COLUMN_COUNT, .expendable = 3,
				       .sparse = true };
static const struct column a_avg = { "a_avg_ns", "AvgA", COLUMN_FRACTIONAL_NS, .expendable = 4,
				     .sparse = true };
static const struct column b_avg = { "b_avg_ns", "AvgB", COLUMN_FRACTIONAL_NS, .expendable = 4,
				     .sparse = true };
static const struct column avg_percent = { "avg_percent",   "Avg%",         COLUMN_PERCENT,
					   .expendable = 2, .sparse = true, .is_change = true };
static const struct column tripped = { "tripped", "Tripped", COLUMN_TEXT, .sparse = true };
static const struct column domain = { "domain", "Domain", COLUMN_TEXT, .sparse = true };

/* clang-format off */
#define COLUMNS_CHANGE \
	&change, &delta, &percent, &a_total, &b_total, &a_count, &b_count, &a_avg, &b_avg, \
	&avg_percent, COLUMN_DATA("estimated", COLUMN_FLAG), COLUMN_DATA("floor_ns", COLUMN_NS), \
	COLUMN_DATA("gated", COLUMN_FLAG), &tripped

#define COLUMN_NAME(heading, column_type) \
	(&(const struct column){ "name", heading, .type = (column_type) })

/* `weight` is 0 for a row that the overview leaves out. */
#define REPORT(topic, report_title, ...) { \
	.name = topic, \
	.title = (report_title), \
	.sql = "SELECT *, NULL AS process_id, NULL AS thread_id FROM change WHERE topic = '" topic "'", \
	.columns = (const struct column *const[]){ COLUMNS_CHANGE, __VA_ARGS__, NULL }, \
	.weight = "(" SQL_IS_NOTABLE " OR topic = 'run')", \
	.order = "name <> '" WALL_TIME "' OR topic <> 'run', tripped IS NULL, abs(delta_ns) DESC", \
}

/* An event that was cut would drag the average down, so it counts only if there are no others. */
#define SQL_AVERAGE \
	" coalesce(total(ns) FILTER (WHERE NOT cut) / sum(count) FILTER (WHERE NOT cut)," \
	"  total(ns) / sum(count)) "

#define SQL_BY_NAME(domain, name, groups) \
	"SELECT domain, interned(name_id), sum(count), sum(ns)," SQL_AVERAGE ", 0 FROM (" \
	"  SELECT " domain " AS domain, intern(ifnull(" name ", '-')) AS name_id, count, ns, cut" \
	"  FROM " groups SQL_UNMERGED \
	") GROUP BY domain, name_id"

#define SQL_OPS(condition) "op_groups WHERE " condition " AND" SQL_OP_GROUP_IS_CHOSEN
#define SQL_IS_COLLECTIVE "(kind = 'kernel' AND" SQL_IS_NCCL("ifnull(name, '')") ")"
#define SQL_KERNEL_NAME "iif(:base_names, base_name(name), name)"
#define SQL_RANGES "range_groups WHERE" SQL_GROUP_IS_CHOSEN

/* The wall time leaves out the recorder's own start, which varies. */
static const char run_sql[] =
	"SELECT NULL, name, NULL, ns, NULL, 0 FROM ("
	"  SELECT '" WALL_TIME "' AS name, window_ns(min(start_ns), max(end_ns)) AS ns"
	"  FROM threads WHERE traced AND thread_id IN chosen_threads"
	"  UNION ALL SELECT '" CPU_TIME "', iif(:all_time,"
	"    (SELECT sum(running_ns) FROM thread_totals WHERE thread_id IN chosen_threads),"
	"    (SELECT sum(window_ns(start_ns, end_ns)) FROM thread_states"
	"      WHERE state = 'running' AND" SQL_IS_CHOSEN "))"
	"  UNION ALL SELECT '" GPU_WORK "', sum(ns)"
	"  FROM (SELECT ns FROM " SQL_OPS("NOT " SQL_IS_COLLECTIVE) SQL_UNMERGED ")"
	"  UNION ALL SELECT 'GPU span', window_ns(min(start_ns), max(end_ns))"
	"  FROM (SELECT start_ns, end_ns FROM gpu_ops AS op WHERE" SQL_OP_IS_CHOSEN SQL_UNMERGED ")"
	") WHERE ns";

static const char osrt_sql[] =
	"WITH" SQL_SYSCALL_PARTS("name", "coalesce(function, name)", "0")
	"SELECT NULL, name, sum(count), sum(total_ns), total(total_ns) / sum(count), max(scaled) "
	"FROM part GROUP BY name HAVING sum(count) > 0";

const char topic_instances_sql[] =
	"SELECT total(ns) /" SQL_AVERAGE "FROM " SQL_RANGES "AND name = :range";

const struct topic topics[TOPICS] = {
	{
		REPORT("run", "The whole run", COLUMN_NAME("Measure", COLUMN_TEXT)),
		.sql = run_sql,
	}, {
		REPORT("stalls", "Causes, as 'gtrace why' finds them",
		       COLUMN_NAME("Cause", COLUMN_TEXT)),
		.prepare = stall_causes_find,
		.sql = "SELECT NULL, name, NULL, sum(ns), NULL, 0 FROM stall_cause GROUP BY name",
		.is_wait = true,
	}, {
		REPORT("kernels", "GPU kernels", COLUMN_NAME("Kernel", COLUMN_SIGNATURE)),
		.sql = SQL_BY_NAME("NULL", SQL_KERNEL_NAME,
				   SQL_OPS("kind IN ('kernel', 'graph') AND NOT " SQL_IS_COLLECTIVE)),
		.is_on_gpu = true,
		.is_expected = true,
	}, {
		REPORT("collectives", "NCCL kernels, waiting included",
		       COLUMN_NAME("Kernel", COLUMN_SIGNATURE)),
		.sql = SQL_BY_NAME("NULL", SQL_KERNEL_NAME, SQL_OPS(SQL_IS_COLLECTIVE)),
		.is_wait = true,
		.is_on_gpu = true,
	}, {
		REPORT("memops", "GPU copies and memsets", COLUMN_NAME("Operation", COLUMN_TEXT)),
		.sql = SQL_BY_NAME("NULL", "name", SQL_OPS("kind IN ('memcpy', 'memset')")),
		.is_on_gpu = true,
	}, {
		REPORT("nvtx", "NVTX ranges", &domain, COLUMN_NAME("Range", COLUMN_TEXT)),
		.sql = SQL_BY_NAME("domain", "name", SQL_RANGES),
		.is_label = true,
		.is_expected = true,
	}, {
		REPORT("cuda-api", "CUDA calls", COLUMN_NAME("Function", COLUMN_TEXT)),
		.sql = SQL_BY_NAME("NULL", "name", "cuda_call_groups WHERE" SQL_GROUP_IS_CHOSEN),
		.is_wait = true,
	}, {
		REPORT("osrt", "OS runtime calls, sleep included",
		       COLUMN_NAME("Function", COLUMN_TEXT)),
		.sql = osrt_sql,
		.is_wait = true,
	},
};
/* clang-format on */

const struct topic *topic_find(const char *name)
{
	for (const struct topic *topic = topics; topic < topics + TOPICS; topic++) {
		if (strcmp(topic->report.name, name) == 0)
			return topic;
	}
	return NULL;
}
