#include "userspace/diff/verdict.h"

#include <errno.h>
#include <stdlib.h>

#include "correlate/macros.h"
#include "userspace/message.h"
#include "userspace/report/display.h"
#include "userspace/report/units.h"

#define ROWS_NAMED 10
#define NAME_WIDTH 60

/* clang-format off */
enum tally_field { TRIPPED, GATED, DOUBTS };

static const char tally_sql[] =
	"SELECT count(tripped), total(gated), (SELECT group_concat(DISTINCT code) FROM doubt"
	"  WHERE NOT ignored) FROM change";

enum tripped_field { TOPIC, NAME, MEASURE, BEFORE, AFTER };

static const char tripped_sql[] =
	"SELECT topic, ifnull(domain || ': ', '') || name, tripped,"
	"  iif(tripped = 'avg', a_avg_ns, a_total_ns), iif(tripped = 'avg', b_avg_ns, b_total_ns) "
	"FROM change WHERE tripped NOT NULL ORDER BY topic <> 'run', delta_ns DESC, topic, name "
	"LIMIT " AS_TEXT(ROWS_NAMED);
/* clang-format on */

static int name_row(sqlite3_stmt *row)
{
	const char *const topic = reader_text(row, TOPIC);
	const double before = sqlite3_column_double(row, BEFORE);
	const double after = sqlite3_column_double(row, AFTER);
	char *const name =
		display_fit(reader_text(row, NAME), NAME_WIDTH, topic_find(topic)->is_on_gpu);

	if (!name)
		return -ENOMEM;
	if (before > 0)
		message_info("  %s: %s: %s %s -> %s (+%.1f%%)", topic, name,
			     reader_text(row, MEASURE), units_duration(before).text,
			     units_duration(after).text, 100 * (after - before) / before);
	else
		message_info("  %s: %s: new, %s", topic, name, units_duration(after).text);
	free(name);
	return 0;
}

static int name_rows(struct reader *results, int64_t count)
{
	sqlite3_stmt *const rows = reader_prepare(results, "%s", tripped_sql);
	int result = rows ? 0 : -EINVAL;

	while (!result && (result = reader_step(results, rows)) > 0)
		result = name_row(rows);
	sqlite3_finalize(rows);
	if (!result && count > ROWS_NAMED)
		message_info("  and %s more", units_count(count - ROWS_NAMED).text);
	return result;
}

static int weigh(sqlite3_stmt *tally)
{
	if (sqlite3_column_int64(tally, TRIPPED))
		return VERDICT_REGRESSED;
	return sqlite3_column_type(tally, DOUBTS) == SQLITE_NULL ? VERDICT_PASSED
								 : VERDICT_UNDECIDED;
}

static int announce(const struct comparison *comparison, sqlite3_stmt *tally)
{
	const int verdict = weigh(tally);
	const int64_t tripped = sqlite3_column_int64(tally, TRIPPED);
	const struct figure gated = units_count(sqlite3_column_int64(tally, GATED));
	const double percent = comparison->gate_percent;

	if (verdict == VERDICT_REGRESSED) {
		message_error("the gate failed: B is over %g%% slower in %s of %s gated rows:",
			      percent, units_count(tripped).text, gated.text);
		return name_rows(comparison->readers[SIDE_A], tripped) ?: verdict;
	}
	if (verdict == VERDICT_UNDECIDED)
		message_error(
			"the gate cannot tell, for the reasons above; mend them, or accept them with --ignore %s",
			reader_text(tally, DOUBTS));
	else
		message_info("the gate passed: no row is over %g%% slower, of %s gated", percent,
			     gated.text);
	return verdict;
}

static int judge(const struct comparison *comparison, bool announces)
{
	struct reader *const results = comparison->readers[SIDE_A];
	sqlite3_stmt *const tally = reader_prepare(results, "%s", tally_sql);
	int result = tally ? reader_step(results, tally) : -EINVAL;

	if (result >= 0)
		result = announces ? announce(comparison, tally) : weigh(tally);
	sqlite3_finalize(tally);
	return result;
}

int verdict_reach(const struct comparison *comparison)
{
	return judge(comparison, false);
}

int verdict_give(const struct comparison *comparison)
{
	return judge(comparison, true);
}
