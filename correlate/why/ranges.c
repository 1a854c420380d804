#include "correlate/why/ranges.h"

/* Deeper ranges are left out. */
#define NESTING_MAX 256

struct range {
	int64_t end;
	int64_t name;
	bool is_operator;
};

struct nest {
	struct store *store;
	int64_t thread;
	int64_t written_until;
	size_t depth;
	struct range ranges[NESTING_MAX];
};

/* clang-format off */
static const char ranges_sql[] =
	"SELECT thread_id, start_ns, duration_ns, name_id, d.text IS 'cpu_op'"
	" FROM nvtx_range LEFT JOIN string d ON d.id = domain_id"
	" WHERE (SELECT 1 FROM property WHERE key = 'source') AND depth NOT NULL"
	" ORDER BY thread_id, start_ns, duration_ns DESC";
/* clang-format on */

static void write_until(struct nest *nest, int64_t time)
{
	for (; nest->depth; nest->depth--) {
		const struct range *const top = &nest->ranges[nest->depth - 1];
		const int64_t end = MIN(top->end, time);

		if (end > nest->written_until) {
			store_run(nest->store, "INSERT INTO why_operator VALUES (?, ?, ?, ?, ?)",
				  CELLS(INTEGER(nest->thread), INTEGER(nest->written_until),
					INTEGER(end - nest->written_until), INTEGER(top->name),
					INTEGER(top->is_operator)));
			nest->written_until = end;
		}
		if (top->end > time)
			break;
	}
}

void ranges_flatten(struct store *store)
{
	sqlite3_stmt *const rows = store_select(store, ranges_sql, NULL, 0);
	struct nest nest = { .store = store };

	while (store_next(store, rows)) {
		const int64_t thread = sqlite3_column_int64(rows, 0);
		const int64_t start = store_column_time(rows, 1);

		write_until(&nest, thread == nest.thread ? start : INT64_MAX);
		nest.thread = thread;
		nest.written_until = start;
		if (nest.depth == NESTING_MAX ||
		    (nest.depth && nest.ranges[nest.depth - 1].is_operator))
			continue;
		nest.ranges[nest.depth++] = (struct range){
			.end = start + store_column_duration(rows, 2),
			.name = sqlite3_column_int64(rows, 3),
			.is_operator = sqlite3_column_int(rows, 4),
		};
	}
	write_until(&nest, INT64_MAX);
}
