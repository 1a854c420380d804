#include "userspace/report/common.h"

static const struct column name = { "name", "Kernel", .type = COLUMN_SIGNATURE };

static const struct column *const columns[] = {
	&column_percent,  &column_total, &column_count, COLUMNS_SPREAD,
	COLUMNS_IDENTITY, &name,         NULL,
};

/* clang-format off */
static const char sql[] =
	"SELECT interned(name_id) AS name, process_id, thread_id," SQL_SUMMARY
	"FROM ("
	"  SELECT intern(iif(:base_names, base_name(name), name)) AS name_id,"
	     SQL_OWNER(SQL_LAUNCHER) "," SQL_EVENT_FIGURES("0")
	"  FROM gpu_ops AS op"
	"  WHERE kind = 'kernel' AND in_window(start_ns, end_ns) AND" SQL_OP_IS_CHOSEN SQL_UNMERGED
	") GROUP BY name_id, process_id, thread_id";
/* clang-format on */

const struct report report_kernels = {
	.name = "kernels",
	.title = "GPU kernels, by time on the device",
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_TRACE,
	.weight = "total_ns",
	.events = "GPU kernels",
	.events_from = "gpu_ops WHERE kind = 'kernel'",
	.needs_cuda = true,
};
