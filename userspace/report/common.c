#include "userspace/report/common.h"

const struct column column_process_id = { "process_id", .type = COLUMN_ID, .grain = GRAIN_PROCESS };
const struct column column_pid = { "pid", "PID", COLUMN_ID, .grain = GRAIN_PROCESS };
const struct column column_thread_id = { "thread_id", .type = COLUMN_ID, .grain = GRAIN_THREAD };
const struct column column_tid = { "tid", "TID", COLUMN_ID, .grain = GRAIN_THREAD };
const struct column column_comm = { "comm", "Command", COLUMN_TEXT, .grain = GRAIN_PROCESS,
				    .expendable = 1 };
const struct column column_label = { "label",         "Label",
				     COLUMN_TEXT,     .grain = GRAIN_THREAD,
				     .expendable = 1, .sparse = true };

const struct column column_rank = { "rank", "Rank", COLUMN_ID, .grain = GRAIN_PROCESS };
const struct column column_host = { "host",
				    "Host",
				    COLUMN_TEXT,
				    .grain = GRAIN_PROCESS,
				    .expendable = 2,
				    .sparse = true,
				    .shown_as = "host_of_several" };

const struct column column_percent = { "percent", "Share", COLUMN_PERCENT, .expendable = 5 };
const struct column column_total = { "total_ns", "Total", COLUMN_NS, .cut_if = "unfinished_count" };
const struct column column_calls = { "count", "Calls", .type = COLUMN_COUNT };
const struct column column_count = { "count", "Count", .type = COLUMN_COUNT };
const struct column column_errors = { "errors", "Errors", COLUMN_COUNT, .expendable = 2 };

const struct column column_avg = { "avg_ns", "Avg", COLUMN_FRACTIONAL_NS, .expendable = 6 };
const struct column column_median = { "median_ns", "Median", COLUMN_FRACTIONAL_NS, .expendable = 3,
				      .estimated_if = "median_estimated" };
const struct column column_min = { "min_ns", "Min", COLUMN_NS, .expendable = 7 };
const struct column column_max = { "max_ns", "Max", COLUMN_NS, .expendable = 5 };
const struct column column_stddev = { "stddev_ns", "StdDev", COLUMN_FRACTIONAL_NS,
				      .expendable = 8 };
const struct column column_unfinished = { "unfinished_count", "Unfinished", COLUMN_COUNT,
					  .expendable = 9, .sparse = true };

const struct column column_call_total = { "total_ns", "Total", COLUMN_NS,
					  .estimated_if = "total_estimated",
					  .cut_if = "unfinished_count" };
const struct column column_call_count = { "count", "Calls", COLUMN_COUNT,
					  .estimated_if = "total_estimated" };
const struct column column_total_estimated = { "total_estimated", .type = COLUMN_FLAG };
const struct column column_median_estimated = { "median_estimated", .type = COLUMN_FLAG };

const struct column column_idle = { "idle", .type = COLUMN_FLAG };
const struct column column_stacks = { "stacks", .type = COLUMN_STACKS, .facet = FACET_STACKS };
