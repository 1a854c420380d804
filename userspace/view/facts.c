/* What was recorded, who took part, and what was missed. */
#include <stdlib.h>

#include "correlate/macros.h"
#include "userspace/report/common.h"
#include "userspace/report/diagnostics.h"
#include "userspace/report/json.h"
#include "userspace/view/draft.h"

/* clang-format off */
static const struct list {
	const char *key;
	const char *sql;
} lists[] = {
	{
		"meta",
		"SELECT key, value FROM meta WHERE key IN ('duration_ns', 'start_wall_ns', 'complete',"
		"  'scope', 'command', 'cgroup', 'source', 'host', 'cpus')",
	}, {
		"processes",
		"SELECT process_id, pid, comm, host, rank, traced FROM processes",
	}, {
		"threads",
		"SELECT thread_id, t.process_id, t.tid, comm, label, traced, running_ns "
		"FROM threads AS t LEFT JOIN thread_totals USING (thread_id)",
	}, {
		"gpus", "SELECT gpu_id, name FROM gpus",
	}, {
		"notes",
		"SELECT" SQL_DIAGNOSTIC("sum(count)") "AS text FROM diagnostics "
		"WHERE severity = 'info' GROUP BY code, message",
	},
};
/* clang-format on */

/* In the words of `gtrace report`, a line for each. */
static int write_warnings(struct draft *draft)
{
	char *text = NULL;
	size_t size;
	struct output lines = { open_memstream(&text, &size), .width = SIZE_MAX };

	if (!lines.stream)
		return draft_out_of_memory();

	int err = diagnostics_warn(draft->reader, &lines);
	const bool is_lost = output_is_lost(&lines);

	if ((fclose(lines.stream) || is_lost) && !err)
		err = draft_out_of_memory();
	if (!err)
		json_text_member(&draft->json, "warnings", text);
	free(text);
	return err;
}

int facts_write(struct draft *draft)
{
	const struct filter *const filter = reader_filter(draft->reader);
	int err = write_warnings(draft);

	draft_value(draft, "from_ns", filter->has_from ? filter->from_ns : VALUE_NONE);
	draft_value(draft, "to_ns", filter->has_to ? filter->to_ns : VALUE_NONE);
	draft_value(draft, "all_threads", filter_has_all_threads(filter));
	for (size_t i = 0; !err && i < ARRAY_SIZE(lists); i++)
		err = draft_rows(draft, lists[i].key, lists[i].sql);
	return err;
}
