#include "userspace/report/common.h"

static const struct column domain = { "domain", "Domain", COLUMN_TEXT, .sparse = true };
static const struct column name = { "name", "Range", .type = COLUMN_TEXT };

static const struct column *const columns[] = {
	&column_percent,  &column_total, &column_count, COLUMNS_SPREAD,
	COLUMNS_IDENTITY, &domain,       &name,         NULL,
};

/* clang-format off */
static const char sql[] =
	"SELECT name, domain, process_id, thread_id," SQL_SUMMARY
	"FROM ("
	"  SELECT name, domain," SQL_OWNER("thread_id") "," SQL_EVENT_FIGURES("unfinished IS TRUE")
	"  FROM nvtx_ranges"
	"  WHERE in_window(start_ns, end_ns) AND (:all_threads OR thread_id IN chosen_threads)"
	   SQL_UNMERGED
	") GROUP BY name, domain, process_id, thread_id";
/* clang-format on */

const struct report report_nvtx = {
	.name = "nvtx",
	.title = "NVTX ranges, by time with nested ranges included",
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_TRACE,
	.weight = "total_ns",
	.events = "NVTX ranges",
	.events_from = "nvtx_ranges",
	.needs_cuda = true,
};
