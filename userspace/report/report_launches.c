#include "userspace/report/common.h"
#include "userspace/report/launch_parts.h"

static const struct column call_avg = { "call_avg_ns", "Call", .type = COLUMN_FRACTIONAL_NS };
static const struct column queue_avg = { "queue_avg_ns", "Queue", .type = COLUMN_FRACTIONAL_NS };
static const struct column run_avg = { "run_avg_ns", "Run", .type = COLUMN_FRACTIONAL_NS };
static const struct column queued = { "queued_count", "Queued", COLUMN_COUNT, .expendable = 4 };
static const struct column call = { "call", "Function", COLUMN_TEXT, .expendable = 2 };
static const struct column name = { "name", "Kernel", .type = COLUMN_SIGNATURE };

/* The rest of a part's figures, which text leaves out. */
#define COLUMNS_PART(part)                                                                      \
	COLUMN_DATA(part "_total_ns", COLUMN_NS),                                               \
		COLUMN_DATA(part "_median_ns", COLUMN_FRACTIONAL_NS),                           \
		COLUMN_DATA(part "_min_ns", COLUMN_NS), COLUMN_DATA(part "_max_ns", COLUMN_NS), \
		COLUMN_DATA(part "_stddev_ns", COLUMN_FRACTIONAL_NS)

/* clang-format off */
static const struct column *const columns[] = {
	&column_percent, &column_total, &column_count, COLUMNS_SPREAD,
	&call_avg, COLUMNS_PART("call"),
	&queue_avg, COLUMNS_PART("queue"), &queued,
	&run_avg, COLUMNS_PART("run"),
	COLUMNS_IDENTITY, &call, &name, NULL,
};

#define SQL_OF(part, figure) " json_extract(" part "_spread, '$." figure "') "
#define SQL_FIGURES(part, prefix) \
	"," SQL_OF(part, "total") "AS " prefix "total_ns," SQL_OF(part, "avg") "AS " prefix "avg_ns," \
	SQL_OF(part, "min") "AS " prefix "min_ns," SQL_OF(part, "max") "AS " prefix "max_ns," \
	SQL_OF(part, "median") "AS " prefix "median_ns," SQL_OF(part, "stddev") "AS " prefix "stddev_ns"

/* A launch counts whole or not at all: its parts would mean nothing if --time cut them. */
static const char sql[] =
	"SELECT interned(name_id) AS name, interned(call_name_id) AS call, process_id, thread_id,"
	   SQL_OF("whole", "count") "AS count, 0 AS unfinished_count,"
	"  ifnull(" SQL_OF("queue", "count") ", 0) AS queued_count"
	   SQL_FIGURES("whole", "") SQL_FIGURES("call", "call_") SQL_FIGURES("queue", "queue_")
	   SQL_FIGURES("run", "run_")
	" FROM launch_part";
/* clang-format on */

const struct report report_launches = {
	.name = "launches",
	.title = "Kernel launches, from call to end, with the average of each part",
	.prepare = launch_parts_prepare,
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_TRACE,
	.weight = "total_ns",
	.events = "kernel launches",
	.events_from = "gpu_ops WHERE kind = 'kernel' AND call_id NOT NULL",
	.needs_cuda = true,
};
