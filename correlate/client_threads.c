#include "correlate/client_threads.h"

#include "correlate/hash.h"

static const char holders_sql[] = "SELECT since_ns, thread_id FROM client_thread"
				  " WHERE client = ? AND own_tid = ? ORDER BY since_ns";

int64_t client_threads_find(struct client_threads *threads, int64_t client, int64_t own_tid,
			    int64_t time)
{
	struct tid_holder *const holder =
		&threads->recent[hash_number((uint64_t)own_tid) % ARRAY_SIZE(threads->recent)];

	if (holder->client == client && holder->own_tid == own_tid && holder->since <= time &&
	    time < holder->until)
		return holder->thread_id;

	sqlite3_stmt *const rows =
		store_select(threads->store, holders_sql, CELLS(INTEGER(client), INTEGER(own_tid)));

	*holder = (struct tid_holder){ client, own_tid, INT64_MIN, INT64_MAX, 0 };
	while (store_next(threads->store, rows)) {
		const int64_t since = sqlite3_column_int64(rows, 0);

		if (since > time) {
			holder->until = MIN(holder->until, since);
		} else {
			holder->since = since;
			holder->thread_id = sqlite3_column_int64(rows, 1);
		}
	}
	return holder->thread_id;
}
