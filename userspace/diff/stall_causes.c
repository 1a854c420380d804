#include "userspace/diff/stall_causes.h"

#include <errno.h>

#include "userspace/why/subjects.h"

static const char create_sql[] = "CREATE TEMP TABLE stall_cause (ns INTEGER, name TEXT)";
static const char insert_sql[] = "INSERT INTO stall_cause VALUES (?, :name)";

/* `gtrace why` refuses a trace that has no subject. Here that is an empty table. */
/* clang-format off */
static const char has_subject_sql[] =
	"SELECT 1 WHERE :all_threads AND EXISTS (SELECT 1 FROM gpus JOIN gpu_ops USING (gpu_id))"
	"  OR EXISTS (SELECT 1 FROM threads WHERE traced AND thread_id IN chosen_threads"
	"    AND (%d OR tid = pid))";
/* clang-format on */

static int store_causes(struct reader *reader, const struct subject *subjects)
{
	sqlite3_stmt *const insert = reader_prepare(reader, "%s", insert_sql);
	int err = insert ? 0 : -EINVAL;

	for (const struct subject *subject = subjects; subject; subject = subject->next) {
		const struct findings *const findings = &subject->answer.findings;

		for (size_t i = 0; !err && i < findings->count; i++) {
			const struct finding *const finding = &findings->causes[i];

			err = reader_bind_text(reader, insert, ":name", cause_name(finding->cause));
			if (!err)
				err = reader_insert(reader, insert, &finding->ns, 1);
		}
	}
	sqlite3_finalize(insert);
	return err;
}

int stall_causes_find(struct reader *reader)
{
	const struct filter *const filter = reader_filter(reader);
	int result = reader_run(reader, reader_prepare(reader, "%s", create_sql));
	struct inquiry inquiry;

	if (!result)
		result = reader_run(reader, reader_prepare(reader, has_subject_sql,
							   filter->tid_count || filter->comms));
	if (result <= 0)
		return result;
	inquiry_open(&inquiry, reader);
	result = subjects_answer(&inquiry, &(struct question){ 0 });
	if (!result)
		result = store_causes(reader, inquiry.subjects);
	inquiry_close(&inquiry);
	return result;
}
