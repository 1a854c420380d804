#include "userspace/report/common.h"
#include "userspace/report/utilisation.h"

/* A node's worth. */
#define TOP_ROWS 16

static const struct column gpu_id = { "gpu_id", "GPU", .type = COLUMN_ID };
static const struct column percent = { "percent", .type = COLUMN_PERCENT };
static const struct column used = { "busy_percent", "Used", .type = COLUMN_PERCENT };
static const struct column busy = { "busy_ns", "Busy", .type = COLUMN_NS };
static const struct column idle = { "idle_ns", "Idle", .type = COLUMN_NS };
static const struct column unknown = { "unknown_ns", "Unknown", COLUMN_NS, .sparse = true };
static const struct column span = { "span_ns", "Span", COLUMN_NS, .expendable = 3 };
static const struct column start = { "start_ns", .type = COLUMN_NS };
static const struct column count = { "count", "Ops", COLUMN_COUNT, .expendable = 4 };
static const struct column host = {
	"host", "Host", COLUMN_TEXT, .expendable = 2, .sparse = true, .shown_as = "host_of_several"
};
static const struct column uuid = { "uuid",          "UUID",         COLUMN_TEXT,
				    .expendable = 1, .sparse = true, .shown_as = "uuid_start" };
static const struct column name = { "name", "Name", COLUMN_TEXT, .comfortable = 30,
				    .sparse = true };

static const struct column *const columns[] = {
	&gpu_id, &percent, &used, &busy, &idle, &unknown, &span,
	&start,  &count,   &host, &uuid, &name, NULL,
};

/* clang-format off */
static const char sql[] =
	"SELECT NULL AS process_id, NULL AS thread_id, gpu_id, name, host, uuid, count, start_ns,"
	"  busy_ns, unknown_ns, end_ns - start_ns AS span_ns,"
	"  end_ns - start_ns - busy_ns - unknown_ns AS idle_ns,"
	"  100.0 * busy_ns / (end_ns - start_ns) AS busy_percent, substr(uuid, 1, 12) AS uuid_start,"
	"  iif((SELECT count(DISTINCT host) FROM gpus) > 1, host, NULL) AS host_of_several "
	"FROM utilisation LEFT JOIN gpus USING (gpu_id)";
/* clang-format on */

const struct report report_gpus = {
	.name = "gpus",
	.title = "GPUs, from their first operation to their last",
	.prepare = utilisation_prepare,
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_TRACE,
	.weight = "busy_ns",
	.order = "gpu_id",
	.top_rows = TOP_ROWS,
	.events = "GPU operations",
	.events_from = "gpu_ops",
	.needs_cuda = true,
};
