#include "correlate/summary.h"
#include "tests/unit/timeline.h"

static void a_full_table_starts_again_and_loses_nothing(void **state)
{
	static const struct summary_table table = {
		"INSERT INTO sums VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		.key_count = 1,
		.sum_count = 1,
		.has_durations = true,
	};
	const struct timeline *const timeline = *state;
	struct store store = { .db = timeline->db };
	struct summary summary = { .store = &store, .table = &table };

	store_script(&store,
		     "CREATE TABLE sums (key, extra, count, total, max, min, squares, list)");
	for (int64_t ns = 1; ns <= 600000; ns++)
		summary_add(&summary, &(struct summary_event){ { SUMMARY_NULL }, ns, { 2 } });
	for (int64_t i = 0; i < 3; i++)
		summary_add(&summary, &(struct summary_event){ { 0 }, i == 1 ? 5 : 7, { 1 } });
	summary_flush(&summary);
	store_release(&store);

	assert_int_equal(store.error, 0);
	assert_rows(timeline,
		    "SELECT count(*), sum(extra), sum(count), sum(total), max(max), min(min)"
		    " FROM sums WHERE key IS NULL",
		    "2 1200000 600000 180000300000 600000 1; ");
	assert_rows(timeline, "SELECT * FROM sums WHERE key = 0",
		    "0 3 3 19 7 5 123.0 [[5,1],[7,2]]; ");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TIMELINE_TEST(a_full_table_starts_again_and_loses_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
