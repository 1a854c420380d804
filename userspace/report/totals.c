#include "userspace/report/totals.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "correlate/macros.h"
#include "userspace/report/sql_function.h"

struct total {
	long long count;
	long long ns;
	long long max_ns;
	long long cut;
};

struct totals {
	struct total *by_id;
	size_t capacity;
};

static bool make_room(struct totals *totals, size_t id)
{
	if (id < totals->capacity)
		return true;

	const size_t capacity = 2 * (id + 1);
	struct total *const grown = reallocarray(totals->by_id, capacity, sizeof(*grown));

	if (!grown)
		return false;
	memset(grown + totals->capacity, 0, (capacity - totals->capacity) * sizeof(*grown));
	*totals = (struct totals){ grown, capacity };
	return true;
}

static void totals_step(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	struct totals *const totals = sqlite3_aggregate_context(context, sizeof(*totals));
	const size_t id = (unsigned int)sqlite3_value_int(argv[0]);
	const long long count = sqlite3_value_int64(argv[1]);
	const long long ns = sqlite3_value_int64(argv[2]);
	const long long cut = sqlite3_value_int64(argv[4]);

	(void)argc;
	if (!totals || !make_room(totals, id)) {
		sqlite3_result_error_nomem(context);
		return;
	}

	struct total *const total = &totals->by_id[id];

	total->max_ns = MAX(total->max_ns, sqlite3_value_int64(argv[3]));
	if (__builtin_add_overflow(total->count, count, &total->count) ||
	    __builtin_add_overflow(total->ns, ns, &total->ns) ||
	    __builtin_add_overflow(total->cut, cut, &total->cut))
		sqlite3_result_error(context, "integer overflow", -1);
}

static void totals_finish(sqlite3_context *context)
{
	const struct totals *const totals = sqlite3_aggregate_context(context, 0);
	const char *separator = "";

	if (!totals)
		return;

	sqlite3_str *const json = sqlite3_str_new(NULL);

	sqlite3_str_appendall(json, "[");
	for (size_t id = 0; id < totals->capacity; id++) {
		const struct total *const total = &totals->by_id[id];

		if (!total->count)
			continue;
		sqlite3_str_appendf(
			json,
			"%s{\"id\":%lld,\"count\":%lld,\"total\":%lld,\"max\":%lld,\"cut\":%lld}",
			separator, (long long)id, total->count, total->ns, total->max_ns,
			total->cut);
		separator = ",";
	}
	sqlite3_str_appendall(json, "]");
	free(totals->by_id);

	char *const text = sqlite3_str_finish(json);

	if (text)
		sqlite3_result_text(context, text, -1, sqlite3_free);
	else
		sqlite3_result_error_nomem(context);
}

int totals_register(sqlite3 *db)
{
	static const struct sql_function function = { "totals_by", 5, .step = totals_step,
						      .finish = totals_finish };

	return sql_functions_register(db, &function, 1, NULL);
}
