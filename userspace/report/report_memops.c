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
#define SQL_SIZE(figure) SQL_FIGURE("bytes, count", figure)

/* --time does not cut sizes, so the rate goes by whole durations. */
static const char sql[] =
	"SELECT interned(name_id) AS name, kind, process_id, thread_id," SQL_SUMMARY("durations") ","
	   SQL_SIZE("total") "AS total_bytes, round(" SQL_SIZE("avg") ") AS avg_bytes,"
	   SQL_SIZE("min") "AS min_bytes, round(" SQL_SIZE("median") ") AS median_bytes,"
	   SQL_SIZE("max") "AS max_bytes, round(" SQL_SIZE("stddev") ") AS stddev_bytes,"
	"  round(1e9 *" SQL_SIZE("total") "/ sum(whole_ns) FILTER (WHERE bytes NOT NULL))"
	"    AS bytes_per_second,"
	"  sum(count * is_pageable) AS pageable_count "
	"FROM ("
	"  SELECT intern(name) AS name_id, kind, bytes, whole_ns,"
	"    iif(coalesce(source_memory, destination_memory) IS NULL, NULL,"
	"      source_memory IS 'pageable' OR destination_memory IS 'pageable') AS is_pageable,"
	     SQL_OWNER ", count, durations, cut"
	"  FROM op_groups WHERE " SQL_KINDS " AND" SQL_OP_GROUP_IS_CHOSEN SQL_UNMERGED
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
	.events_from = "op_groups WHERE " SQL_KINDS,
	.needs_cuda = true,
};
