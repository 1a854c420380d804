#include <errno.h>

#include "userspace/report/common.h"
#include "userspace/report/straggler.h"

static const struct column waited = { "waited_ns", "Waited", .type = COLUMN_NS };
static const struct column share = { "waited_percent", "Share", .type = COLUMN_PERCENT };
static const struct column unseen = { "unseen_ns", "Unseen", COLUMN_NS, .sparse = true };
static const struct column running = { "running_ns", "Running", COLUMN_NS, .expendable = 3,
				       .sparse = true };
static const struct column runnable = { "runnable_ns", "Runnable", COLUMN_NS, .expendable = 4,
					.sparse = true };
static const struct column gpu = { "gpu_id", "GPU", COLUMN_ID, .expendable = 2, .sparse = true };
static const struct column straggler = { "straggler", .type = COLUMN_FLAG };

static const struct column *const columns[] = {
	&column_rank, &waited,
	&share,       COLUMN_DATA("span_ns", COLUMN_NS),
	&unseen,      &running,
	&runnable,    &gpu,
	&column_host, &column_process_id,
	&column_pid,  &column_comm,
	&straggler,   NULL,
};

/* clang-format off */
static const char table_sql[] =
	"CREATE TEMP TABLE rank_survey (process_id, leader, gpu, waited, unseen_ns, span_ns, straggler)";

static const char sql[] =
	"SELECT process_id, NULL AS thread_id, nullif(gpu, -1) AS gpu_id,"
	"  nullif(waited, -1) AS waited_ns, 100.0 * nullif(waited, -1) / span_ns AS waited_percent,"
	"  unseen_ns, span_ns, straggler, running_ns, runnable_ns "
	"FROM rank_survey LEFT JOIN ("
	"  SELECT thread_id, running_ns, runnable_ns FROM thread_totals"
	"  WHERE :all_time AND running_ns > 0"
	"  UNION ALL SELECT thread_id, sum(iif(state = 'running', window_ns(start_ns, end_ns), 0)),"
	"    sum(iif(state = 'runnable', window_ns(start_ns, end_ns), 0))"
	"  FROM nearby_states WHERE NOT :all_time AND state <> 'unknown'"
	"    AND thread_id IN (SELECT leader FROM rank_survey) GROUP BY thread_id"
	") ON thread_id = leader "
	"WHERE :all_threads OR leader IN chosen_threads";
/* clang-format on */

static int store_ranks(struct reader *reader, const struct ranks *ranks)
{
	sqlite3_stmt *const insert =
		reader_prepare(reader, "INSERT INTO rank_survey VALUES (?, ?, ?, ?, ?, ?, ?)");
	int err = insert ? 0 : -EINVAL;

	for (size_t i = 0; !err && i < ranks->count; i++) {
		const struct rank *const rank = &ranks->all[i];
		const int64_t row[] = {
			rank->process,
			rank->thread,
			rank->gpu,
			rank->waited_ns,
			rank->unseen_ns,
			ranks->span.end - ranks->span.start,
			ranks->straggling == STRAGGLING_CLEAR && rank == ranks->least,
		};

		err = reader_insert(reader, insert, row, ARRAY_SIZE(row));
	}
	sqlite3_finalize(insert);
	return err;
}

static int prepare(struct reader *reader, const struct table_options *options)
{
	struct straggler found;
	int err = straggler_find(reader, &found);

	(void)options;
	if (!err)
		err = reader_run(reader, reader_prepare(reader, "%s", table_sql));
	if (!err)
		err = store_ranks(reader, &found.ranks);
	straggler_release(&found);
	return err;
}

const struct report report_ranks = {
	.name = "ranks",
	.title = "Ranks, by least time waited in collectives",
	.prepare = prepare,
	.sql = sql,
	.columns = columns,
	.grain = GRAIN_PROCESS,
	.weight = "waited_ns",
	.order = "waited_ns NULLS LAST, rank",
	.conclude = straggler_print,
	.events = "ranks",
	.events_from = "processes WHERE traced AND rank NOT NULL",
};
