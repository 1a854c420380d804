#include "userspace/report/common.h"

static const struct column api = { "api", .type = COLUMN_TEXT };
static const struct column name = { "name", "Function", .type = COLUMN_TEXT };

static const struct column *const columns[] = {
	&column_percent, &column_total,  &column_calls, COLUMNS_SPREAD, COLUMNS_IDENTITY, &api,
	&name,           &column_stacks, NULL,
};

static const struct column *const top_columns[] = { COLUMNS_TOTALS(&column_calls), &name, NULL };

/* clang-format off */
#define SQL_CALLS "cuda_call_groups WHERE" SQL_GROUP_IS_CHOSEN

static const char sql[] =
	"WITH call AS NOT MATERIALIZED ("
	"  SELECT intern(name) AS name_id, api = 'driver' AS is_driver, stack_id,"
	     SQL_OWNER ", count, ns, durations, cut"
	"  FROM " SQL_CALLS SQL_UNMERGED
	"), summary AS ("
	"  SELECT name_id, iif(max(is_driver), 'driver', 'runtime') AS api, process_id, thread_id,"
	     SQL_SUMMARY("durations")
	"  FROM call GROUP BY name_id, process_id, thread_id"
	"), by_stack AS ("
	"  SELECT name_id, process_id, thread_id, stack_id, sum(count) AS count, sum(ns) AS ns"
	"  FROM call WHERE :stacks GROUP BY 1, 2, 3, 4"
	"), listed AS ("
	"  SELECT name_id, process_id, thread_id,"
	     SQL_STACK_LIST("stack_caller(stack_id, interned(name_id))", "0") "AS stacks"
	"  FROM by_stack GROUP BY 1, 2, 3 HAVING count(stack_id)"
	")"
	"SELECT interned(s.name_id) AS name, s.*, stacks FROM summary AS s LEFT JOIN listed AS l"
	"  ON (l.name_id, l.process_id, l.thread_id) IS (s.name_id, s.process_id, s.thread_id)";

static const char top_sql[] = SQL_TOTALS("name", SQL_CALLS);
/* clang-format on */

static const char title[] = "CUDA calls, by time in the calling thread";

const struct report report_cuda_api = {
	.name = "cuda-api",
	.title = title,
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_TRACE,
	.weight = "total_ns",
	.events = "CUDA calls",
	.events_from = "cuda_call_groups",
	.stacks_flag = "--cuda-stacks",
	.needs_cuda = true,
};

const struct report report_cuda_api_top = {
	.name = "cuda-api",
	.title = title,
	.sql = top_sql,
	.columns = top_columns,
	.grain = GRAIN_TRACE,
	.weight = "total_ns",
	.needs_cuda = true,
};
