#include "correlate/projection.h"
#include "userspace/report/common.h"
#include "userspace/report/reader.h"

static const struct column domain = { "domain", "Domain", COLUMN_TEXT, .sparse = true };
static const struct column name = { "name", "Range", .type = COLUMN_TEXT };
static const struct column style = { "style",         "Style",        COLUMN_TEXT,
				     .expendable = 4, .sparse = true, .shown_as = "unusual_style" };
static const struct column ops = { "gpu_ops", "Ops", COLUMN_COUNT, .expendable = 4,
				   .sparse = true };
static const struct column busy = { "gpu_ns", "OnGPU", COLUMN_NS, .expendable = 1, .sparse = true };
static const struct column projected = { "projected_ns", "Projected", COLUMN_NS, .expendable = 2,
					 .sparse = true };
static const struct column process_busy = { "process_gpu_ns", "AllThreads",
					    COLUMN_NS,        .expendable = 1,
					    .sparse = true,   .shown_as = "further_gpu_ns" };

/* clang-format off */
static const struct column *const columns[] = {
	&column_percent, &column_total, &column_count, COLUMNS_SPREAD,
	&ops, &busy, &projected,
	COLUMN_DATA("projected_count", COLUMN_COUNT),
	COLUMN_DATA("projected_avg_ns", COLUMN_FRACTIONAL_NS),
	COLUMN_DATA("projected_median_ns", COLUMN_FRACTIONAL_NS),
	COLUMN_DATA("projected_min_ns", COLUMN_NS),
	COLUMN_DATA("projected_max_ns", COLUMN_NS),
	COLUMN_DATA("projected_stddev_ns", COLUMN_FRACTIONAL_NS),
	COLUMN_DATA("process_gpu_ops", COLUMN_COUNT),
	&process_busy,
	COLUMN_DATA("process_projected_ns", COLUMN_NS),
	COLUMNS_IDENTITY, &style, &domain, &name, NULL,
};

static const struct column *const top_columns[] = { COLUMNS_TOTALS(&column_count), &name, NULL };

#define SQL_RANGES "range_groups WHERE" SQL_GROUP_IS_CHOSEN
#define SQL_SUM(column) " ifnull(sum(" column "), 0) AS " column

/* Text shows the whole process's work only if other threads add to it. */
static const char sql[] =
	"SELECT interned(name_id) AS name, domain, style, process_id, thread_id,"
	   SQL_SUMMARY("durations") ","
	"  nullif(style, 'push-pop') AS unusual_style,"
	   SQL_SUM("gpu_ops") "," SQL_SUM("gpu_ns") "," SQL_SUM("projected_ns") ","
	   SQL_SUM("projected_count") "," SQL_SPREAD("projections", "projected_") ","
	   SQL_SUM("process_gpu_ops") "," SQL_SUM("process_gpu_ns") ","
	   SQL_SUM("process_projected_ns") ","
	"  iif(max(total(process_gpu_ops) > total(gpu_ops)) OVER (), total(process_gpu_ns), NULL)"
	"    AS further_gpu_ns "
	"FROM ("
	"  SELECT intern(name) AS name_id, domain, style," SQL_OWNER ", durations, cut,"
	"    NULL AS gpu_ops, NULL AS gpu_ns, NULL AS projected_ns, NULL AS projected_count,"
	"    NULL AS projections, NULL AS process_gpu_ops, NULL AS process_gpu_ns,"
	"    NULL AS process_projected_ns"
	"  FROM " SQL_RANGES
	"  UNION ALL"
	"  SELECT intern(name), domain, style," SQL_OWNER ", NULL, 0, ops, gpu_ns, projected_ns,"
	"    count, durations, NULL, NULL, NULL"
	"  FROM range_work WHERE NOT of_process AND (:all_threads OR thread_id IN chosen_threads)"
	"  UNION ALL"
	"  SELECT intern(name), domain, style," SQL_OWNER ", NULL, 0, NULL, NULL, NULL, NULL, NULL,"
	"    ops, gpu_ns, projected_ns"
	"  FROM range_work WHERE of_process AND (:all_threads OR thread_id IN chosen_threads)"
	") GROUP BY name_id, domain, style, process_id, thread_id";

static const char top_sql[] = SQL_TOTALS("ifnull(domain || ': ', '') || name", SQL_RANGES);
/* clang-format on */

static int project(struct reader *reader, const struct table_options *options)
{
	(void)options;
	return reader_check(reader,
			    projection_write(reader_database(reader), reader_period(reader)));
}

static const char title[] = "NVTX ranges, by time with nested ranges included";

const struct report report_nvtx = {
	.name = "nvtx",
	.title = title,
	.prepare = project,
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_TRACE,
	.weight = "total_ns",
	.events = "NVTX ranges",
	.events_from = "nvtx_ranges",
	.needs_cuda = true,
};

const struct report report_nvtx_top = {
	.name = "nvtx",
	.title = title,
	.sql = top_sql,
	.columns = top_columns,
	.grain = GRAIN_TRACE,
	.weight = "total_ns",
	.needs_cuda = true,
};
