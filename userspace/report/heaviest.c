#include "userspace/report/heaviest.h"

#include <math.h>
#include <stdlib.h>

#include "correlate/key_map.h"
#include "userspace/report/sql_function.h"

struct contest {
	struct key_map weights; /* doubles, by value */
	int64_t leader;
	double lead;
};

static void heaviest_step(sqlite3_context *context, int argc, sqlite3_value **argv)
{
	const int64_t value = sqlite3_value_int64(argv[0]);

	(void)argc;
	if (sqlite3_value_type(argv[0]) == SQLITE_NULL)
		return;

	struct contest *const contest = sqlite3_aggregate_context(context, sizeof(*contest));
	double *weight = contest ? key_map_get(&contest->weights, (uint64_t)value) : NULL;

	if (contest && !weight)
		weight = key_map_put_new(&contest->weights, (uint64_t)value, sizeof(*weight));
	if (!weight) {
		sqlite3_result_error_nomem(context);
		return;
	}
	*weight += fmax(sqlite3_value_double(argv[1]), 0);
	if (contest->weights.count == 1 || *weight > contest->lead ||
	    (*weight == contest->lead && value < contest->leader)) {
		contest->leader = value;
		contest->lead = *weight;
	}
}

static void heaviest_finish(sqlite3_context *context)
{
	struct contest *const contest = sqlite3_aggregate_context(context, 0);

	if (!contest)
		return;
	sqlite3_result_int64(context, contest->leader);
	key_map_clear(&contest->weights, free);
}

int heaviest_register(sqlite3 *db)
{
	static const struct sql_function function = { "heaviest", 2, .step = heaviest_step,
						      .finish = heaviest_finish };

	return sql_functions_register(db, &function, 1, NULL);
}
