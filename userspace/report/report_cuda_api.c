#include "userspace/report/common.h"

static const struct column api = { "api", .type = COLUMN_TEXT };
static const struct column name = { "name", "Function", .type = COLUMN_TEXT };

static const struct column *const columns[] = {
	&column_percent,  &column_total, &column_calls, COLUMNS_SPREAD,
	COLUMNS_IDENTITY, &api,          &name,         NULL,
};

/* clang-format off */
static const char sql[] =
	"SELECT name, min(api) AS api, process_id, thread_id," SQL_SUMMARY
	"FROM ("
	"  SELECT name, api," SQL_OWNER("thread_id") "," SQL_EVENT_FIGURES("0")
	"  FROM cuda_calls"
	"  WHERE in_window(start_ns, end_ns) AND (:all_threads OR thread_id IN chosen_threads)"
	   SQL_UNMERGED
	") GROUP BY name, process_id, thread_id";
/* clang-format on */

const struct report report_cuda_api = {
	.name = "cuda-api",
	.title = "CUDA calls, by time in the calling thread",
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_TRACE,
	.weight = "total_ns",
	.events = "CUDA calls",
	.events_from = "cuda_calls",
	.needs_cuda = true,
};
