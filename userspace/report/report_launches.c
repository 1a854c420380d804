#include "userspace/report/common.h"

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

#define SQL_PART(part) " sum(" part "_ns) AS " part "_total_ns," SQL_SPREAD(part "_ns", part "_")

/* A launch counts whole or not at all: its parts would mean nothing if --time cut them. */
static const char sql[] =
	"SELECT interned(name_id) AS name, interned(call_name_id) AS call, process_id, thread_id,"
	   SQL_SUMMARY("ns") "," SQL_PART("call") "," SQL_PART("queue") "," SQL_PART("run") ","
	"  count(queue_ns) AS queued_count "
	"FROM ("
	"  SELECT intern(iif(:base_names, base_name(op.name), op.name)) AS name_id,"
	"    intern(call.name) AS call_name_id, iif(:per_thread, op.process_id, NULL) AS process_id,"
	"    iif(:per_thread, thread_id, NULL) AS thread_id, 0 AS cut,"
	"    max(call.end_ns, op.end_ns) - call.start_ns AS ns,"
	"    call.end_ns - call.start_ns AS call_ns, op.end_ns - op.start_ns AS run_ns,"
	"    iif(op.start_ns > call.end_ns, op.start_ns - call.end_ns, NULL) AS queue_ns"
	"  FROM" SQL_LAUNCHES "WHERE kind = 'kernel'"
	"    AND (:all_time OR in_window(call.start_ns, call.start_ns))"
	"    AND (:all_threads OR thread_id IN chosen_threads)" SQL_UNMERGED
	") GROUP BY name_id, call_name_id, process_id, thread_id";
/* clang-format on */

const struct report report_launches = {
	.name = "launches",
	.title = "Kernel launches, from call to end, with the average of each part",
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_TRACE,
	.weight = "total_ns",
	.events = "kernel launches",
	.events_from = "gpu_ops WHERE kind = 'kernel' AND call_id NOT NULL",
	.needs_cuda = true,
};
