#include "userspace/report/common.h"

static const struct column bytes = { "total_bytes", "Bytes", .type = COLUMN_BYTES };
static const struct column avg_bytes = { "avg_bytes", "AvgSize", COLUMN_BYTES, .expendable = 4 };
static const struct column median_bytes = { "median_bytes", .type = COLUMN_BYTES };
static const struct column min_bytes = { "min_bytes", .type = COLUMN_BYTES };
static const struct column max_bytes = { "max_bytes", "MaxSize", COLUMN_BYTES, .expendable = 7 };
static const struct column stddev_bytes = { "stddev_bytes", .type = COLUMN_BYTES };
static const struct column rate = { "bytes_per_second", "Bytes/s", .type = COLUMN_BYTES };
static const struct column pageable = { "pageable_count", "Pageable", COLUMN_COUNT, .expendable = 2,
					.sparse = true };
static const struct column kind = { "kind", .type = COLUMN_TEXT };
static const struct column name = { "name", "Operation", COLUMN_TEXT, .comfortable = 32 };

static const struct column *const columns[] = {
	&column_percent,  &column_total, &column_count, COLUMNS_SPREAD, &bytes, &avg_bytes,
	&median_bytes,    &min_bytes,    &max_bytes,    &stddev_bytes,  &rate,  &pageable,
	COLUMNS_IDENTITY, &kind,         &name,         NULL,
};

/* clang-format off */
#define SQL_KINDS "kind IN ('memcpy', 'memset')"
#define SQL_IF_SIZED " FILTER (WHERE bytes NOT NULL)"

/* --time does not cut sizes, so the rate goes by whole durations. */
static const char sql[] =
	"SELECT interned(name_id) AS name, kind, process_id, thread_id," SQL_SUMMARY ","
	"  sum(bytes) AS total_bytes, round(avg(bytes)) AS avg_bytes, min(bytes) AS min_bytes,"
	"  max(bytes) AS max_bytes, round(exact_median(bytes)" SQL_IF_SIZED ") AS median_bytes,"
	"  round(deviation(bytes)" SQL_IF_SIZED ") AS stddev_bytes,"
	"  round(1e9 * sum(bytes) / sum(whole_ns)" SQL_IF_SIZED ") AS bytes_per_second,"
	"  sum(is_pageable) AS pageable_count "
	"FROM ("
	"  SELECT intern(name) AS name_id, kind, bytes, end_ns - start_ns AS whole_ns,"
	"    iif(coalesce(source_memory, destination_memory) IS NULL, NULL,"
	"      source_memory IS 'pageable' OR destination_memory IS 'pageable') AS is_pageable,"
	     SQL_OWNER(SQL_LAUNCHER) "," SQL_EVENT_FIGURES("0")
	"  FROM gpu_ops AS op WHERE " SQL_KINDS " AND" SQL_OP_IS_CHOSEN SQL_UNMERGED
	") GROUP BY name_id, kind, process_id, thread_id";
/* clang-format on */

const struct report report_memops = {
	.name = "memops",
	.title = "GPU copies and memsets, by time on the device",
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_TRACE,
	.weight = "total_ns",
	.events = "GPU copies or memsets",
	.events_from = "gpu_ops WHERE " SQL_KINDS,
	.needs_cuda = true,
};
