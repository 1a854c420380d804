#include "userspace/report/common.h"

static const struct column domain = { "domain", "Domain", COLUMN_TEXT, .sparse = true };
static const struct column name = { "name", "Range", .type = COLUMN_TEXT };

static const struct column *const columns[] = {
	&column_percent,  &column_total, &column_count, COLUMNS_SPREAD,
	COLUMNS_IDENTITY, &domain,       &name,         NULL,
};

static const struct column *const top_columns[] = { COLUMNS_TOTALS(&column_count), &name, NULL };

/* clang-format off */
#define SQL_RANGES "nvtx_ranges WHERE" SQL_IS_CHOSEN

static const char sql[] =
	"SELECT name, domain, process_id, thread_id," SQL_SUMMARY
	"FROM ("
	"  SELECT name, domain," SQL_OWNER("thread_id") "," SQL_EVENT_FIGURES("unfinished")
	"  FROM " SQL_RANGES SQL_UNMERGED
	") GROUP BY name, domain, process_id, thread_id";

static const char top_sql[] =
	SQL_TOTALS("ifnull(domain || ': ', '') || name", "unfinished", SQL_RANGES);
/* clang-format on */

static const char title[] = "NVTX ranges, by time with nested ranges included";

const struct report report_nvtx = {
	.name = "nvtx",
	.title = title,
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
