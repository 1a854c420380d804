#include "userspace/why/subjects.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "userspace/message.h"
#include "userspace/why/wording.h"

/* clang-format off */
#define SQL_USED_GPUS \
	" gpus AS g WHERE EXISTS (SELECT 1 FROM gpu_ops AS op WHERE op.gpu_id = g.gpu_id) "

static const char gpus_sql[] =
	"SELECT gpu_id FROM" SQL_USED_GPUS "AND (?1 IS NULL OR gpu_id = ?1)"
	" AND (?2 OR gpu_id IN (SELECT gpu_id FROM op_groups WHERE process_id IN chosen_processes))"
	" ORDER BY 1";

/* The main thread of the process that ran the GPU's first operation. */
static const char user_sql[] =
	"SELECT thread_id FROM threads WHERE process_id = ("
	"  SELECT process_id FROM gpu_ops WHERE gpu_id = ? ORDER BY start_ns LIMIT 1)"
	" ORDER BY tid = pid DESC LIMIT 1";

static const char is_chosen_sql[] = "SELECT ? IN chosen_threads";

static const char gpu_list_sql[] = "SELECT group_concat(gpu_id, ', ') FROM" SQL_USED_GPUS;

/* Of a process, only its main thread. */
static const char chosen_sql[] =
	"SELECT thread_id FROM threads WHERE traced AND thread_id IN chosen_threads"
	" AND (?1 OR tid = pid) ORDER BY start_ns";

/*
 * Of processes with no traced parent, a launched one is the job, and so are all that -p named.
 * Nothing says which is meant under -a, or in an import, so there it is the busiest.
 */
static const char job_sql[] =
	"WITH main AS (SELECT * FROM threads WHERE traced AND tid = pid),"
	"root AS ("
	"  SELECT main.* FROM main JOIN processes AS p USING (process_id)"
	"  WHERE NOT EXISTS (SELECT 1 FROM processes AS parent WHERE parent.pid = p.ppid"
	"    AND parent.traced AND parent.start_ns <= p.start_ns AND parent.host IS p.host)"
	"), scope AS (SELECT value AS scope FROM meta WHERE key = 'scope'"
	"    AND NOT EXISTS (SELECT 1 FROM meta WHERE key = 'source')),"
	"job AS ("
	"  SELECT thread_id FROM root, scope WHERE scope = 'pids'"
	"  UNION ALL SELECT * FROM (SELECT thread_id FROM root, scope WHERE scope = 'command'"
	"    OR scope = 'all' AND NOT unfinished & 2 AND (SELECT 1 FROM meta WHERE key = 'command')"
	"    ORDER BY start_ns, thread_id LIMIT 1)"
	")"
	"SELECT thread_id, 0 FROM job UNION ALL SELECT * FROM ("
	"  SELECT main.thread_id, (SELECT count(*) FROM main) > 1 FROM main"
	"  LEFT JOIN thread_totals AS t USING (process_id) WHERE NOT EXISTS (SELECT 1 FROM job)"
	"  GROUP BY main.thread_id ORDER BY sum(running_ns) DESC LIMIT 1)";

static const char busiest_sql[] =
	"SELECT pid FROM thread_totals GROUP BY process_id ORDER BY sum(running_ns) DESC LIMIT 1";

static const char range_list_sql[] =
	"SELECT group_concat(quote(name), ', ') FROM ("
	"  SELECT name FROM nvtx_ranges GROUP BY name ORDER BY total(end_ns - start_ns) DESC LIMIT 8)";
/* clang-format on */

static struct window window_of(const struct inquiry *inquiry)
{
	return filter_window(reader_filter(inquiry->reader));
}

static void add_gpus(struct inquiry *inquiry, const struct question *question)
{
	sqlite3_stmt *const rows = store_select(
		&inquiry->store, gpus_sql,
		CELLS(question->has_gpu ? INTEGER(question->gpu) : NO_VALUE,
		      INTEGER(filter_has_all_threads(reader_filter(inquiry->reader)))));

	while (store_next(&inquiry->store, rows)) {
		const int64_t id = sqlite3_column_int64(rows, 0);
		struct subject *const subject = inquiry_add(
			inquiry, SUBJECT_GPU, inquiry_printf(inquiry, "GPU %" PRId64, id), id);

		if (!subject)
			return;
		subject->thread = store_query(&inquiry->store, user_sql, CELLS(INTEGER(id)));
		why_gpu(&inquiry->evidence, id, window_of(inquiry), &subject->answer);
	}
}

static void add_thread(struct inquiry *inquiry, int64_t id, struct window window)
{
	struct subject *const subject =
		inquiry_add(inquiry, SUBJECT_THREAD, wording_thread(inquiry, id), id);

	if (!subject)
		return;
	subject->thread = id;
	why_thread(&inquiry->evidence, id, window, &subject->answer);
}

static void add_chosen_threads(struct inquiry *inquiry)
{
	const struct filter *const filter = reader_filter(inquiry->reader);
	sqlite3_stmt *const rows = store_select(&inquiry->store, chosen_sql,
						CELLS(INTEGER(filter->tid_count || filter->comms)));

	while (store_next(&inquiry->store, rows))
		add_thread(inquiry, sqlite3_column_int64(rows, 0), window_of(inquiry));
}

/* What comes before the first collective is mostly the loading of libraries. */
static void add_rank(struct inquiry *inquiry, const struct rank *rank)
{
	const struct ranks *const ranks = &inquiry->straggler.ranks;

	add_thread(inquiry, rank->thread,
		   ranks->straggling == STRAGGLING_UNKNOWN ? window_of(inquiry) : ranks->span);
}

static void add_chosen_ranks(struct inquiry *inquiry)
{
	const struct ranks *const ranks = &inquiry->straggler.ranks;

	for (size_t i = 0; i < ranks->count; i++) {
		if (store_query(&inquiry->store, is_chosen_sql,
				CELLS(INTEGER(ranks->all[i].thread))))
			add_rank(inquiry, &ranks->all[i]);
	}
}

/* A launcher that polls for its children leaves no wake-up that leads to them. */
static void suggest_busiest(struct inquiry *inquiry, const struct subject *subject)
{
	const struct finding *const top = &subject->answer.findings.causes[0];

	if (!subject->answer.findings.count || top->culprits[0].blame.thread != subject->id ||
	    (top->cause != CAUSE_SLEEP && top->cause != CAUSE_UNKNOWN))
		return;

	const int64_t pid = store_query(&inquiry->store, busiest_sql, NULL, 0);

	if (pid && pid != inquiry_identify(inquiry, subject->id).pid)
		message_info("another process did more of the work; see 'gtrace why --pid %" PRId64
			     "'",
			     pid);
}

static void add_job(struct inquiry *inquiry)
{
	sqlite3_stmt *const rows = store_select(&inquiry->store, job_sql, NULL, 0);

	while (store_next(&inquiry->store, rows)) {
		if (sqlite3_column_int(rows, 1))
			message_info("explaining the busiest process; choose another with --pid");
		add_thread(inquiry, sqlite3_column_int64(rows, 0), window_of(inquiry));
	}
	if (inquiry->subjects && !inquiry->subjects->next)
		suggest_busiest(inquiry, inquiry->subjects);
}

static int refuse_gpu(struct inquiry *inquiry, int64_t gpu)
{
	char *const others = store_query_text(&inquiry->store, gpu_list_sql, NULL, 0);

	if (others)
		message_error("GPU %" PRId64 " has no work in the trace; give one of %s", gpu,
			      others);
	else
		message_error("the trace has no GPU work; 'gtrace report gpus' says why");
	free(others);
	return -ENOENT;
}

static const char *under_filter(struct inquiry *inquiry)
{
	const struct filter *const filter = reader_filter(inquiry->reader);

	return filter_has_all_threads(filter) && filter_has_all_time(filter)
		       ? ""
		       : inquiry_printf(inquiry, " within %s", filter_flags_given(filter));
}

static int refuse_range(struct inquiry *inquiry, const char *name)
{
	char *const others = store_query_text(&inquiry->store, range_list_sql, NULL, 0);

	if (others)
		message_error("no range is named '%s'%s; the longest are %s", name,
			      under_filter(inquiry), others);
	else
		message_error(
			"the trace has no NVTX ranges; use --function, or push some in the job");
	free(others);
	return -ENOENT;
}

static int refuse(struct inquiry *inquiry, const struct question *question)
{
	if (question->has_gpu)
		return refuse_gpu(inquiry, question->gpu);
	if (question->range)
		return refuse_range(inquiry, question->range);
	if (question->function)
		message_error(
			"no stack has a function named '%s'%s; 'gtrace report cpu --children' and 'offcpu' list those that were seen",
			question->function, under_filter(inquiry));
	else
		message_error(
			"the trace has no recorded thread%s; 'gtrace report sched' lists them",
			under_filter(inquiry));
	return -ENOENT;
}

static bool add_range(struct inquiry *inquiry, const char *name)
{
	struct subject *const subject = inquiry_add(inquiry, SUBJECT_RANGE, name, 0);

	if (subject)
		why_range(&inquiry->evidence, name, window_of(inquiry), &subject->answer);
	return subject && subject->answer.instances.count;
}

static bool add_function(struct inquiry *inquiry, const char *name)
{
	struct subject *const subject = inquiry_add(inquiry, SUBJECT_FUNCTION, name, 0);

	if (subject)
		why_function(&inquiry->evidence, name, window_of(inquiry), &subject->answer);
	return subject && subject->answer.findings.ns;
}

static void add_default(struct inquiry *inquiry)
{
	const struct ranks *const ranks = &inquiry->straggler.ranks;

	if (ranks->straggling != STRAGGLING_UNKNOWN) {
		add_rank(inquiry, ranks->least);
		add_rank(inquiry, ranks->most);
	} else if (ranks->count > 1 && inquiry->evidence.history.is_merged) {
		message_info("explaining the first rank; choose another with --rank");
		add_rank(inquiry, &ranks->all[0]);
	} else {
		add_job(inquiry);
	}
}

bool subjects_add(struct inquiry *inquiry, const struct question *question)
{
	const struct filter *const filter = reader_filter(inquiry->reader);
	const bool names_tasks = filter->pids || filter->tids;

	if (reader_has_several_ranks(inquiry->reader) && !inquiry->straggler.verdict)
		straggler_survey(&inquiry->store, window_of(inquiry), &inquiry->straggler);
	if (question->range)
		return add_range(inquiry, question->range);
	if (question->function)
		return add_function(inquiry, question->function);
	if (!names_tasks)
		add_gpus(inquiry, question);
	if (inquiry->subjects || question->has_gpu)
		return inquiry->subjects;
	if (filter_has_all_threads(filter))
		add_default(inquiry);
	else if (!names_tasks)
		add_chosen_ranks(inquiry);
	if (!inquiry->subjects && !filter_has_all_threads(filter))
		add_chosen_threads(inquiry);
	return inquiry->subjects;
}

int subjects_answer(struct inquiry *inquiry, const struct question *question)
{
	const bool found = subjects_add(inquiry, question);

	if (inquiry->store.error)
		return reader_check(inquiry->reader, inquiry->store.error);
	return found ? 0 : refuse(inquiry, question);
}
