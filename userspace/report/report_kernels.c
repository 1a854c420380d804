#include "userspace/report/common.h"

static const struct column name = { "name", "Kernel", .type = COLUMN_SIGNATURE };

static const struct column *const columns[] = {
	&column_percent,  &column_total, &column_count, COLUMNS_SPREAD,
	COLUMNS_IDENTITY, &name,         NULL,
};

static const struct column *const top_columns[] = { COLUMNS_TOTALS(&column_count), &name, NULL };

/* clang-format off */
#define SQL_NAME "iif(:base_names, base_name(name), name)"
#define SQL_KERNELS "op_groups WHERE kind = 'kernel' AND" SQL_OP_GROUP_IS_CHOSEN

static const char sql[] =
	"SELECT interned(name_id) AS name, process_id, thread_id," SQL_SUMMARY("durations")
	"FROM ("
	"  SELECT intern(" SQL_NAME ") AS name_id," SQL_OWNER ", durations, cut"
	"  FROM " SQL_KERNELS SQL_UNMERGED
	") GROUP BY name_id, process_id, thread_id";

static const char top_sql[] = SQL_TOTALS(SQL_NAME, SQL_KERNELS);
/* clang-format on */

static const char title[] = "GPU kernels, by time on the device";

const struct report report_kernels = {
	.name = "kernels",
	.title = title,
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_TRACE,
	.weight = "total_ns",
	.events = "GPU kernels",
	.events_from = "op_groups WHERE kind = 'kernel'",
	.needs_cuda = true,
};

const struct report report_kernels_top = {
	.name = "kernels",
	.title = title,
	.sql = top_sql,
	.columns = top_columns,
	.grain = GRAIN_TRACE,
	.weight = "total_ns",
	.top_rows = 3,
	.needs_cuda = true,
};
